import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { SessionResource } from '../../src/wire/sessions.js';
import { describeReached, type SpendLimit } from '../../src/wire/spend-limits.js';
import { api } from '../api/client.js';
import { budgetOf, cost } from '../format.js';
import { Button } from '../ui/button.js';
import { Form, textOf } from '../ui/form.js';
import { Notice } from '../ui/states.js';

export function AtLimit({ limit }: { limit: SpendLimit }): ReactNode {
  return (
    <Notice tone="warn">
      {describeReached(limit)} <Link to="/usage">See the usage and the limits</Link>
    </Notice>
  );
}

/** The way on for a session at its budget. A turn that the budget had stopped goes on by itself. */
export function RaiseBudget({ session: { id, usage, budget } }: { session: SessionResource }): ReactNode {
  const spent = Number(usage.list_cost?.amount ?? 0);
  const raise = (form: FormData): Promise<unknown> =>
    api.beta.sessions.update(id, { budget: budgetOf(textOf(form, 'dollars')) });
  return (
    <fieldset className="card asking" aria-label="Budget">
      <Form onSubmit={raise}>
        <h2>
          This session has spent {cost(spent)} of its budget of{' '}
          {cost(Number(budget?.max_list_cost.amount ?? 0))}
        </h2>
        <div className="row">
          <label className="amount">
            New budget, in dollars
            <input
              name="dollars"
              type="number"
              min={(spent + 1) / 100}
              step={0.01}
              defaultValue={(2 * spent) / 100}
              required
            />
          </label>
          <Button type="submit" kind="primary">
            Raise the budget
          </Button>
        </div>
      </Form>
    </fieldset>
  );
}
