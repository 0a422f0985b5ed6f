// What a command makes of an eval: its report in the forms that were asked for, and its exit code.

import { accessSync, constants, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import { messageOf, quote } from '../../wire/errors.js';
import type { Eval, EvalRun } from '../../wire/evals.js';
import { count } from '../client/format.js';
import { listOf } from '../client/lists.js';
import { printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { printReport } from './report.js';

export interface ReportFlags {
  threshold?: number;
  junit?: string;
  json?: boolean;
}

/** A path that cannot be written is refused before the eval is paid for. */
export function prepareJunit({ junit }: ReportFlags): void {
  if (junit === undefined) return;
  try {
    if (/(^|\/)$/.test(junit) || statSync(junit, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(`${quote(junit)} is a folder. Name a file.`);
    mkdirSync(dirname(junit), { recursive: true });
    accessSync(existsSync(junit) ? junit : dirname(junit), constants.W_OK);
  } catch (error) {
    throw new Failure(`--junit: ${messageOf(error)}`, EXIT.usage);
  }
}

export async function deliver(client: Anthropic, result: Eval, { json, junit }: ReportFlags): Promise<void> {
  const path = `/v1/evals/${result.id}`;
  if (json) printJson(result);
  else printReport(result, await listOf<EvalRun>(client, `${path}/runs`, { statuses: ['unjudged'] }));
  if (junit !== undefined) writeFileSync(junit, await client.get<string>(`${path}/junit`));
}

/** An eval that shows too little fails whatever the threshold is. An unjudged run counts against the threshold. */
export function requireSuccess({ status, variants }: Eval, threshold = 0): void {
  if (status === 'running') throw new Failure('The eval has not ended. Add --follow to wait for it.');
  if (status === 'canceled') throw new Failure('The eval was canceled before its end.');
  if (status === 'budget_reached') throw new Failure('The eval was cut short, because its budget was spent.');
  const unknown = variants.filter(({ pass_rate }) => pass_rate === null).map(({ name }) => quote(name));
  if (unknown.length > 0) throw new Failure(`No run of ${unknown.join(' or ')} could be judged.`);
  const short = variants
    .filter(({ passed, runs }) => passed / runs < threshold)
    .map(({ name, passed, runs }) => `${quote(name)} passed ${passed} of ${count(runs, 'run')}`);
  if (short.length > 0)
    throw new Failure(`The threshold of ${threshold} is not met: ${short.join(', and ')}.`, EXIT.unmet);
}
