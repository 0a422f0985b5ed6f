// A session's budget, which people give in dollars.

import { quote } from '../../wire/errors.js';
import { type Budget, budgetInCents, type SessionResource } from '../../wire/sessions.js';
import { dollars } from '../client/format.js';
import { EXIT, Failure } from '../exit.js';

/** `where` names the flag or the command that the amount was given to. */
export function budgetOf(amount: string, where: string): Budget {
  const cents = /^\$?\d{0,9}(\.\d\d?)?$/.test(amount) ? Math.round(Number(amount.replace('$', '')) * 100) : 0;
  if (cents > 0) return budgetInCents(cents);
  throw new Failure(
    `${where}: ${quote(amount)} is not an amount of dollars. Give at least a cent, as in 5 or 0.50.`,
    EXIT.usage,
  );
}

/** A fork's usage starts at zero, so it gets only what its parent has left. A budget is at least a cent. */
export function budgetLeft(session: SessionResource): Budget | null {
  const { budget } = session;
  return budget
    ? budgetInCents(Math.max(1, Number(budget.max_list_cost.amount) - centsSpent(session)))
    : null;
}

export function describeSpending({ usage, budget }: SessionResource): string {
  if (!usage.list_cost) return 'The cost is not known, since the server has no price for this model.';
  const limit = budget ? ` of its budget of ${dollars(budget.max_list_cost)}` : '';
  return `This session has cost ${dollars(usage.list_cost)}${limit}.`;
}

/** An amount to suggest, in whole dollars. */
export function largerBudget(session: SessionResource): number {
  return Math.max(1, Math.ceil((2 * centsSpent(session)) / 100));
}

function centsSpent({ usage }: SessionResource): number {
  return Number(usage.list_cost?.amount ?? 0);
}
