// The last lines of the commands that are running. They are kept apart from the log, so a new line draws only its own box.

import { type ReactNode, useSyncExternalStore } from 'react';
import { OutputTail } from '../../src/runner/output-tail.js';
import { type CallOutput, lastLines } from '../../src/wire/call-output.js';
import { visible } from '../ui/code.js';

const LINES = 8;
/** More than the widest box can show. */
const LINE_CHARACTERS = 400;

const tails = new Map<string, OutputTail>();
const listeners = new Set<() => void>();

export function addOutput(output: CallOutput): void {
  const tail = tails.get(output.call_id) ?? new OutputTail();
  tails.set(output.call_id, tail);
  tail.add(output);
  for (const listener of listeners) listener();
}

/** Of one call, or of all. */
export function forgetOutput(callId?: string): void {
  if (callId === undefined) tails.clear();
  else tails.delete(callId);
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** It has its full height from the start, and no line wraps, so nothing on the page moves while a command prints. */
export function LiveLines({ callId }: { callId: string }): ReactNode {
  useSyncExternalStore(subscribe, () => tails.get(callId)?.end);
  const tail = tails.get(callId);
  const lines = tail ? lastLines(tail, LINES).map((line) => line.slice(0, LINE_CHARACTERS)) : [];
  return (
    <div className="code live-lines" role="log" aria-live="off" aria-label="Output so far">
      <pre style={{ height: `${LINES}lh` }}>
        {lines.length > 0 ? visible(lines.join('\n')) : <span className="muted">No output yet</span>}
      </pre>
    </div>
  );
}
