// What the log says as a call on a hand waits, starts and ends, and what the model is told with it. All are changes to a draft.

import type { HandResult, StartingSandbox, StepUnderWay } from '../../hands/hand.js';
import { WORKSPACE } from '../../runner/protocol.js';
import type { CheckpointRecord } from '../../session/events.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { notePrinted } from '../../session/rules/tasks.js';
import { closeCall } from '../../session/rules/turns.js';
import { useOf } from '../../session/state/hand-use.js';
import type { OpenCall } from '../../session/state/open-calls.js';
import { scriptNamed } from '../../session/state/tasks.js';
import { textContent } from '../../wire/content.js';
import { sessionWarning } from '../../wire/events.js';
import { MAIN_HAND, splitToolName } from '../../wire/hands.js';
import { fromNow } from '../../wire/time.js';
import { failure } from '../../wire/tool-result.js';

const WITHHELD =
  'This command did not run, because the shell that it was written for is gone, and the one in its place may be in another folder or ' +
  `lack its variables. Check where you are (a new shell starts in ${WORKSPACE}), and then send it again.`;
const SHELL_KEPT = "Your shell's folder and variables were restored from the checkpoint.";
const SHELL_LOST = "Your shell's folder and variables may not be what your last command left.";

interface Start {
  hand: string;
  call: OpenCall;
  writes: boolean;
  sandbox: StartingSandbox;
  /** Whether this sandbox lacks the thread's shell, and whether the call would run in that. */
  shell: { isLost: boolean; isNeeded: boolean };
  /** What its projects say, if the model does not know yet. */
  projects: string | undefined;
}

export function isCommand({ name }: { name: string }): boolean {
  return splitToolName(name).tool === 'bash';
}

/** Word that comes once the call has started or ended is dropped. */
export function notePreparation(
  thread: ThreadDraft,
  callId: string,
  underWay: StepUnderWay | undefined,
): void {
  if (!thread.state.calls.some(({ id, generation }) => id === callId && generation === undefined)) return;
  const preparation = underWay && {
    step: underWay.step,
    description: underWay.description.toWellFormed(),
    since: fromNow(-underWay.ms),
  };
  thread.append({ type: 'call.preparing', call_id: callId, preparation });
}

/** Says whether the call may run. If not, it has its result. */
export function startCall(
  thread: ThreadDraft,
  { hand, call, writes, sandbox, shell, projects }: Start,
): boolean {
  if (!thread.state.calls.some(({ id }) => id === call.id)) return false;
  const { generation, checkpointId, provisioned } = sandbox;
  const use = useOf(thread.state, hand);
  const replaced = use.generation !== null && use.generation !== generation;
  const allSaved = sandbox.savedGeneration === use.generation;
  const lost = use.unsaved.filter(({ id }) => !allSaved && !sandbox.saved.includes(id));
  const notice = replaced
    ? (sandbox.replacement ?? replacementNote(sandbox.ending, lost, isShared(thread, hand), shell.isLost))
    : [use.advice, shell.isLost && SHELL_LOST].filter(Boolean).join(' ');
  if (replaced && (lost.length > 0 || sandbox.replacement)) warnClient(thread, hand, notice);

  // A checkpoint that another session took has no record here yet. A fork goes by the records.
  if (checkpointId !== undefined && checkpointId !== thread.session.state.checkpoints[hand])
    thread.append(checkpointRecord(hand, { checkpointId }, []));

  const problems = generation === use.generation ? [] : sandbox.problems;
  for (const error of problems) thread.append({ type: 'session.error', error });
  const note =
    [notice, ...problems.map(({ message }) => message), projects].filter(Boolean).join('\n') || undefined;
  if (projects) thread.append({ type: 'hand.projects', hand, text: projects });
  const mayRun = !(shell.isLost && shell.isNeeded);
  thread.append({
    type: 'call.started',
    call_id: call.id,
    generation,
    writes: writes && mayRun,
    note,
    provisioned,
    keeps_shell: sandbox.keepsShells || undefined,
    restores_shell: (replaced && sandbox.replacement === undefined && !shell.isLost) || undefined,
  });
  if (shell.isLost) thread.append({ type: 'hand.shell_lost', hand });
  if (!mayRun) withholdCall(thread, call);
  return mayRun;
}

export function withholdCall(thread: ThreadDraft, call: OpenCall): void {
  finishCall(thread, call, failure(WITHHELD));
}

export function finishCall(thread: ThreadDraft, call: OpenCall, result: HandResult): void {
  const { hand = MAIN_HAND, id } = call;
  if (result.fault !== undefined)
    thread.append({
      type: 'fault',
      part: 'hand',
      hand,
      call_id: id,
      message: result.fault,
      key: faultKey(id),
    });
  const started = thread.state.calls.find((open) => open.id === id);
  // Only now is it known whether the sandbox could bring the shell back.
  const note = started?.restoresShell && !result.shellLost ? `${started.note} ${SHELL_KEPT}` : started?.note;
  const script = scriptNamed(thread.state, started?.task);
  if (note && script) thread.append({ type: 'script.note', script: script.id, call_id: id, text: note });
  const remarks = result.remarks?.join('\n');
  if (remarks && script) notePrinted(thread, script.id, remarks);
  const added = [!script && remarks, note && `[${note}]`].flatMap((text) => (text ? textContent(text) : []));
  closeCall(thread, call, { ...result, content: [...result.content, ...added] });
  if (result.shellLost) thread.append({ type: 'hand.shell_lost', hand });
}

export function checkpointRecord(
  hand: string,
  saved: { checkpointId: string | null; atRest?: boolean; ms?: number },
  calls: string[],
): CheckpointRecord {
  return {
    type: 'hand.checkpoint',
    hand,
    checkpoint_id: saved.checkpointId,
    calls,
    ...(saved.ms !== undefined && { ms: saved.ms }),
    ...(saved.atRest === false && { jobs: true }),
  };
}

export function faultKey(callId: string | undefined): string {
  return `fault ${callId}`;
}

export function warnClient(thread: ThreadDraft, hand: string, text: string): void {
  const message = hand === MAIN_HAND ? text : `On the hand ${hand}: ${text}`;
  thread.append({
    type: 'session.error',
    error: sessionWarning(message),
  });
}

/** Whether another thread has used the hand. Each keeps count only of its own unsaved calls. */
function isShared({ id, session }: ThreadDraft, hand: string): boolean {
  const others = session.threads.filter((other) => other.id !== id);
  return (
    session.state.closed.hands.includes(hand) ||
    others.some(({ state }) => useOf(state, hand).generation !== null)
  );
}

function replacementNote(
  ending: string | undefined,
  lost: { id: string; name: string }[],
  shared: boolean,
  isShellLost: boolean,
): string {
  const others = shared ? ' The latest changes of other threads may be missing.' : '';
  const calls = lost.map(({ id, name }) => `${name} (${id})`).join(', ');
  const files =
    lost.length === 0
      ? `They hold the changes of every earlier call${shared ? ' of yours' : ''}.`
      : `Any changes to them by the last ${lost.length === 1 ? 'call' : `${lost.length} calls`} that could write did not survive: ${calls}.`;
  return (
    `The sandbox was replaced before this call${ending ? `, because ${ending}` : ''}. Your files, with what you installed, were restored from the last ` +
    `checkpoint. ${files}${others}${isShellLost ? ` ${SHELL_LOST}` : ''} Running processes, what they wrote since, and /tmp are gone.`
  );
}
