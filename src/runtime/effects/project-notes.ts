// A thread's context holds what a hand's projects say once. It comes with a call's result, and is put back when a
// summary or a trim takes that away.

import { canRead } from '../../catalog/skills/pins.js';
import type { ProjectNotes } from '../../hands/hand.js';
import { contextSettingsOf } from '../../harness/context/settings.js';
import type { HarnessEvent, Logged, LoggedEvent, NewEvent } from '../../session/events.js';
import { roleOf } from '../../session/state/roles.js';
import type { Run } from '../run.js';

/** A note with more characters than this share of the window's tokens is not put back, or it could fill the room just made. */
const SHARE_OF_WINDOW = 0.25;

type LoggedNote = Logged<'hand.projects'> | Logged<'model.notice'>;

/** Nothing if the context has it already. A grader is given none, since the agent that it grades can write them. */
export function newProjectNote(run: Run, hand: string, notes: ProjectNotes = {}): string | undefined {
  const text = [notes.instructions, canRead(run.agent) && notes.skills].filter(Boolean).join('\n');
  if (text === '' || roleOf(run.thread).isAide || run.claim.head.definition.isJudge) return undefined;
  const events = run.claim.eventsOf(run.threadId);
  const latest = latestNote(events, hand);
  const isInContext = latest?.text === text && !events.some((event) => takesAway(event, latest));
  return isInContext ? undefined : text;
}

/** The notices that must follow a harness's record. */
export function restoredProjectNotes(run: Run, record: HarnessEvent, window: number): NewEvent[] {
  if (record.type !== 'context.compacted' && record.type !== 'context.trimmed') return [];
  const room = Math.min(window, contextSettingsOf(run.agent.metadata).window) * SHARE_OF_WINDOW;
  return run.hands.flatMap(({ name: hand }): NewEvent[] => {
    const latest = latestNote(run.claim.eventsOf(run.threadId), hand);
    const isWanted = latest && takesAway(record, latest) && latest.text.length <= room;
    return isWanted ? [{ type: 'model.notice', hand, text: latest.text }] : [];
  });
}

function latestNote(events: readonly LoggedEvent[], hand: string): LoggedNote | undefined {
  return events.findLast(
    (event): event is LoggedNote =>
      (event.type === 'hand.projects' || event.type === 'model.notice') && event.hand === hand,
  );
}

function takesAway(record: LoggedEvent | HarnessEvent, note: LoggedNote): boolean {
  if (record.type === 'context.compacted') return note.position < record.from;
  const isTrim = record.type === 'context.trimmed' && record.drop === 'results';
  return isTrim && note.type === 'hand.projects' && note.position < record.before;
}
