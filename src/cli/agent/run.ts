import { readWhole } from '../../base/size-limits.js';
import { UNATTENDED_KEY } from '../../wire/metadata.js';
import type { SessionResource } from '../../wire/sessions.js';
import { decodeTextFile } from '../../wire/text-file.js';
import { connect, lastingServer } from '../client/connection.js';
import type { FollowedItem } from '../client/follow.js';
import { duration } from '../client/format.js';
import { idempotent } from '../client/lists.js';
import { err, out, printJsonLine } from '../client/terminal.js';
import { TranscriptPrinter } from '../client/transcript.js';
import { EXIT, type ExitCode, exitOnSignals, Failure, onExit, PARTING_MS } from '../exit.js';
import { FolderWork } from '../folder/work.js';
import { Answers } from './answers.js';
import { describeSpending, largerBudget } from './budget.js';
import { Conversation, habitsIn, promptOf, type StoppingPoint } from './conversation.js';
import { Keyboard } from './keyboard.js';
import { OpenPorts } from './open-ports.js';
import { OutputSaver } from './outputs.js';
import type { WorkFlags } from './start.js';
import { planFrom, startSession, titleOf, withFilesNamed } from './start.js';
import {
  AT_LIMIT,
  limitNotice,
  printSessionHeading,
  reportTurn,
  STOPS,
  sayHowToResume,
  shownCost,
} from './turn-report.js';

const MAX_STDIN_BYTES = 4 * 2 ** 20;

export async function run(words: string[], flags: WorkFlags & { json?: boolean }): Promise<void> {
  const plan = { ...planFrom(flags), metadata: { [UNATTENDED_KEY]: 'true' } };
  const readsStdin = words.includes('-') || (words.length === 0 && !process.stdin.isTTY);
  const task = [words.filter((word) => word !== '-').join(' '), readsStdin ? await stdinText() : '']
    .join('\n\n')
    .trim();
  if (task === '')
    throw new Failure('Say what to do, as in: cuttle run "Summarise this" --file notes.md', EXIT.usage);

  exitOnSignals();
  const folder = await FolderWork.from(flags);
  const server = await (flags.detach ? lastingServer() : connect({ start: true }));
  const { client } = server;
  const began = Date.now();
  const session = await startSession(client, plan, titleOf(task));
  printSessionHeading(session);
  await folder?.copyTo(client, session.id);
  const prompt = promptOf(withFilesNamed(folder?.introduce(task) ?? task, session), plan.rubric);
  if (flags.detach) {
    await client.beta.sessions.events.send(session.id, { events: [prompt] }, idempotent());
    return sayHowToComeBack(session, flags);
  }
  const isAttended = process.stdin.isTTY && err.isTerminal && !readsStdin && !flags.json;
  const conversation = new Conversation(client, session.id, flags.json ? showJson : showText(flags), {
    habits: habitsIn(session, isAttended, flags),
  });
  const ports = new OpenPorts(server, session.id);
  // Nobody is watching any more, as when the output was piped to `head`. A lost terminal must not cost the work.
  onExit(async (code) => {
    if (!conversation.isBusy || code === EXIT.hungUp) return;
    const events = [{ type: 'user.interrupt' } as const];
    await client.beta.sessions.events.send(session.id, { events }, { maxRetries: 0, timeout: PARTING_MS });
  });

  let keyboard: Keyboard | undefined;
  const person = isAttended ? () => (keyboard ??= new Keyboard()) : undefined;
  const answers = new Answers(conversation, Boolean(flags.yes), person);
  const [, rest] = await Promise.all([conversation.sendPrompt(prompt), reportTurn(conversation, answers)]);

  await ports.finish();
  const outputs = new OutputSaver(client, session.id, flags.output);
  const saved = await outputs.saveNew();
  const final = await client.beta.sessions.retrieve(session.id);
  const notice = await limitNotice(client, session.id, rest.type);
  const [code, verdict] = notice ? [EXIT.failed, AT_LIMIT] : verdictOn(rest, conversation, outputs);
  const mark =
    code === EXIT.ok
      ? err.paint('green', `✓ ${verdict}`)
      : err.paint(code === EXIT.failed ? 'red' : 'yellow', `■ ${verdict}`);
  err.line(
    `\n${mark}${err.paint('dim', ['', duration(Date.now() - began), ...shownCost(final)].join(' · '))}`,
  );
  if (notice) err.line(notice);
  else if (rest.type === 'budget_reached')
    err.line(
      `${describeSpending(final)} To go on, raise that:\n  cuttle chat ${session.id} --budget ${largerBudget(final)}`,
    );
  else if (rest.type !== 'ended') sayHowToResume(session);
  const back = await folder?.finish(client, session.id, { isFinished: code === EXIT.ok, keyboard: person });
  process.exitCode = code || back?.code || EXIT.ok;
  if (flags.json)
    printJsonLine({
      type: 'result',
      session_id: session.id,
      stop_reason: rest.type,
      exit_code: process.exitCode,
      applied: back?.applied,
      grade: conversation.grade,
      outputs: saved,
      usage: final.usage,
    });
}

function sayHowToComeBack(session: SessionResource, { json }: { json?: boolean }): void {
  if (json) printJsonLine({ type: 'detached', session_id: session.id });
  else out.line(session.id);
  err.line(err.paint('dim', `Watch it with: cuttle sessions tail ${session.id}`));
  sayHowToResume(session);
}

function verdictOn(
  rest: StoppingPoint,
  conversation: Conversation,
  outputs: OutputSaver,
): [ExitCode, string] {
  if (conversation.wasInterrupted) return [EXIT.interrupted, 'Interrupted'];
  if (rest.type === 'requires_action')
    return [
      EXIT.waiting,
      rest.question.wants === 'approval'
        ? 'Waiting for an approval, which --yes would give'
        : "Waiting for a custom tool's result",
    ];
  if (rest.type !== 'end_turn') return [EXIT.failed, STOPS[rest.type]];
  if (conversation.lacksRepository) return [EXIT.failed, 'Finished without its repository'];
  if (outputs.hasFailed) return [EXIT.failed, 'Finished, but not every output was saved'];
  if (conversation.grade === undefined) return [EXIT.ok, 'Done'];
  return conversation.grade === 'satisfied'
    ? [EXIT.ok, 'Done, and the rubric is met']
    : [EXIT.unmet, 'The rubric is not met'];
}

function showJson(item: FollowedItem): void {
  if ('id' in item && !('position' in item)) printJsonLine(item);
}

function showText({ verbose }: WorkFlags): (item: FollowedItem) => void {
  const transcript = new TranscriptPrinter({ activity: err, verbose });
  transcript.continueBelow();
  return (item) => {
    if (!/^user\.(message|interrupt|define_outcome)$/.test(item.type)) transcript.show(item);
  };
}

async function stdinText(): Promise<string> {
  const tooLarge = (): Error => new Failure('stdin is over 4 MB. Give it as a --file.', EXIT.usage);
  const text = await decodeTextFile(await readWhole(process.stdin, MAX_STDIN_BYTES, tooLarge));
  if (text === undefined)
    throw new Failure('stdin is not text in UTF-8 or UTF-16. Give it as a --file.', EXIT.usage);
  return text;
}
