// `cuttle eval`.

import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { quote } from '../../wire/errors.js';
import { type Eval, evalCreate, MAX_RUNS } from '../../wire/evals.js';
import { budgetOf } from '../agent/budget.js';
import { connect, lastingServer } from '../client/connection.js';
import { count } from '../client/format.js';
import { idempotent } from '../client/lists.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, exit, exitOnSignals, Failure, failureOf, onExit, PARTING_MS } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { type EvalFile, type Item, readEvalFile } from './file.js';
import { FolderUploads, listFolders } from './folders.js';
import { deliver, prepareJunit, type ReportFlags, requireSuccess } from './outcome.js';
import { checkNames, createEval, requestOf } from './request.js';
import { untilEnded } from './watch.js';

interface Flags extends ReportFlags {
  case?: string[];
  variant?: string[];
  model?: string;
  repeat?: number;
  concurrency?: number;
  budget?: string;
  dryRun?: boolean;
  detach?: boolean;
}

export async function runEval(path: string, flags: Flags): Promise<void> {
  exitOnSignals();
  const whole = await readEvalFile(path);
  const listings = await listFolders(whole);
  whole.mistakes.requireNone();
  const file = withFlags(whole, flags);
  requireWithinLimit(file);
  if (flags.dryRun) return dryRun(file, flags);
  prepareJunit(flags);

  const { client } = await (flags.detach ? lastingServer() : connect({ start: true }));
  const uploads = new FolderUploads(client, listings);
  const creating = createEval(client, file, await requestOf(client, file, uploads));
  const attendance = attend(client, creating);
  let ended: Eval;
  try {
    const created = await creating;
    await uploads.delete();
    if (flags.detach && !attendance.wasInterrupted) return sayHowToFollow(created, flags);
    err.line(err.paint('dim', safeLine(`Eval ${created.id}: ${sizeOf(file)}`)));
    ended = await untilEnded(client, created);
  } finally {
    attendance.leave();
  }
  await deliver(client, ended, flags);
  if (attendance.wasInterrupted) process.exitCode = EXIT.interrupted;
  else requireSuccess(ended, flags.threshold ?? file.threshold);
}

/** Until `leave`, Ctrl-C cancels the eval, and the command goes on to report it. A command that must end cancels it too. */
function attend(client: Anthropic, creating: Promise<Eval>): { wasInterrupted: boolean; leave(): void } {
  let isAttending = true;
  const cancel = async (): Promise<unknown> =>
    client.post(`/v1/evals/${(await creating).id}/cancel`, idempotent());
  const interrupt = (): void => {
    attendance.wasInterrupted = true;
    err.line('Canceling the eval. Press Ctrl-C again to leave without its report.');
    cancel().catch(() => {
      err.line(
        'It could not be canceled. If `cuttle evals list` shows it running, use `cuttle evals cancel`.',
      );
      void exit(EXIT.interrupted);
    });
  };
  const attendance = {
    wasInterrupted: false,
    leave: (): void => {
      isAttending = false;
      process.off('SIGINT', interrupt);
    },
  };
  process.once('SIGINT', interrupt);
  onExit((code) => isAttending && code !== EXIT.hungUp && Promise.race([cancel(), sleep(PARTING_MS)]));
  return attendance;
}

function withFlags(file: EvalFile, flags: Flags): EvalFile {
  const { model, repeat = file.repeat, concurrency = file.settings.concurrency } = flags;
  for (const name of ['repeat', 'concurrency'] as const) {
    const [issue] = evalCreate.shape[name].safeParse(flags[name]).error?.issues ?? [];
    if (issue) throw new Failure(`--${name}: ${issue.message}`, EXIT.usage);
  }
  const budget = flags.budget === undefined ? file.settings.budget : budgetOf(flags.budget, '--budget');
  const variants = chosen(file.variants, 'variant', flags.variant).map(({ field, given }) => ({
    field,
    given: { ...given, model: model ?? given.model },
  }));
  if (model !== undefined) for (const { field } of variants) file.mistakes.blame(`${field}.model`, '--model');
  if (flags.repeat !== undefined) file.mistakes.blame('repeat', '--repeat');
  const cases = chosen(file.cases, 'case', flags.case);
  return { ...file, cases, variants, repeat, settings: { ...file.settings, concurrency, budget } };
}

/** They keep the order of the file. */
function chosen<Fields extends { name: string }>(
  items: Item<Fields>[],
  noun: string,
  patterns: string[] | undefined,
): Item<Fields>[] {
  if (!patterns) return items;
  const wanted = patterns.flatMap((pattern) => {
    const form = new RegExp(`^${pattern.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replace(/\*+/g, '.*')}$`, 's');
    const matches = items.filter(({ given }) => form.test(given.name));
    if (matches.length > 0) return matches;
    const names = items.slice(0, 30).map(({ given }) => safeLine(given.name));
    throw new Failure(
      `--${noun}: No ${noun} is named ${quote(pattern)}. The file has: ${names.join(', ')}${items.length > names.length ? ', …' : ''}`,
      EXIT.usage,
    );
  });
  return items.filter((item) => wanted.includes(item));
}

function runsIn({ cases, variants, repeat }: EvalFile): number {
  return cases.length * variants.length * repeat;
}

function sizeOf(file: EvalFile): string {
  const factors = [
    count(file.cases.length, 'case'),
    count(file.variants.length, 'variant'),
    count(file.repeat, 'attempt'),
  ];
  return `${factors.join(' × ')} = ${count(runsIn(file), 'run')}`;
}

function requireWithinLimit(file: EvalFile): void {
  if (runsIn(file) <= MAX_RUNS) return;
  file.mistakes.add(`repeat: An eval has at most ${count(MAX_RUNS, 'run')}, and this has ${sizeOf(file)}.`);
  throw file.mistakes.failure();
}

/** It starts no server. If none will answer, the result is the reason. */
async function whyNamesAreUnchecked(file: EvalFile): Promise<string | undefined> {
  try {
    await checkNames((await connect()).client, file);
    return undefined;
  } catch (error) {
    const failure = failureOf(error);
    if (failure?.exitCode === EXIT.unreachable || failure?.exitCode === EXIT.refused) return failure.message;
    throw error;
  }
}

async function dryRun(file: EvalFile, { json }: Flags): Promise<void> {
  const why = await whyNamesAreUnchecked(file);
  const [cases, variants] = [file.cases, file.variants].map((items) => items.map(({ given }) => given.name));
  if (json) printJson({ cases, variants, repeat: file.repeat, runs: runsIn(file) });
  else out.line(`The file is in order: ${sizeOf(file)}.`);
  if (why) err.line(safeLine(`Names and models were not checked. ${why}`));
  err.line('Nothing was run. The server checks the rest when the eval starts.');
}

function sayHowToFollow(created: Eval, { json }: Flags): void {
  if (json) printJson(created);
  else out.line(safeLine(created.id));
  err.line(err.paint('dim', safeLine(`Watch it with: cuttle evals show ${created.id} --follow`)));
}
