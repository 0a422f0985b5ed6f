// Runs a case's check in a sandbox that was made for it.

import type { Duplex } from 'node:stream';
import { decodeFrames, encodeFrame, FRAME } from '../../runner/visit-protocol.js';
import type { HandAddress, Visits } from '../visits/visits.js';
import { type Check, type Judgement, unjudged } from './rows.js';

const OUTPUT_BYTES = 8000;
const FRAME_BYTES = 64 * 1024;
/** For a sandbox to be had and set up, and for the check's changes to be saved. */
const SLACK_SECONDS = 1800;

/**
 * Its stdin is the check, the answer and the archive. It ends by saying on stderr how the check ended, so that a
 * failure of its own is not taken for the check's. Each hidden file replaces whatever has its path, and follows no link
 * that the agent left. The check writes to a file, so a process that it leaves running holds nothing up.
 */
const SCRIPT = `set -e
usual= own=
IFS=: read -ra folders <<< "$PATH"
for folder in "\${folders[@]}"; do
  if [[ $folder == "$HOME"/* ]]; then own+=":$folder"; else usual+=":$folder"; fi
done
PATH=/usr/bin:/bin
stage=$(mktemp -d)
for name in check answer; do IFS= read -rd '' text; printf %s "$text" > "$stage/$name"; done
if [[ $2 == archive ]]; then
  mkdir "$stage/files"
  tar -xzof - -C "$stage/files"
  chmod -R u+rwX "$stage/files"
  chmod u+rwx . 2> /dev/null || true
  (cd "$stage/files" && find . -mindepth 1 -print0) > "$stage/paths"
  while IFS= read -rd '' path; do
    if [[ -d $path && ! -L $path ]]; then chmod u+rwx "$path"; else rm -f "$path"; fi
    if [[ -d $stage/files/$path && ! -L $stage/files/$path ]]; then mkdir -p "$path"
    else rm -rf "$path"; mv "$stage/files/$path" "$path"; fi
  done < "$stage/paths"
fi
set +e
SECONDS=0
timeout -s KILL "$1" env "PATH=\${usual#:}$own" "CUTTLE_ANSWER_FILE=$stage/answer" \\
  /bin/bash "$stage/check" < /dev/null > "$stage/output" 2>&1
code=$?
(( code == 137 && SECONDS >= $1 )) && code=timeout
tail -c ${OUTPUT_BYTES} "$stage/output"
echo "check ended: $code" >&2`;

export interface CheckInput {
  check: Check;
  answer: string;
  archive: AsyncIterable<Buffer> | undefined;
}

/** Throws if the sandbox could not be had, or was lost. */
export async function runCheck(
  visits: Visits,
  address: HandAddress,
  input: CheckInput,
  stop: AbortSignal,
): Promise<Judgement> {
  const seconds = input.check.timeout_seconds;
  const command = ['/bin/bash', '-c', SCRIPT, 'check', String(seconds), input.archive ? 'archive' : ''];
  const signal = AbortSignal.any([stop, AbortSignal.timeout((seconds + SLACK_SECONDS) * 1000)]);
  const visit = { request: { type: 'command', command }, presence: 'wakes' } as const;
  const stream = await visits.open(address, visit, signal);
  send(stream, input).catch((error: Error) => stream.destroy(error));

  const printed = new Map<number, Buffer>();
  for await (const { kind, bytes } of decodeFrames(stream))
    printed.set(kind, Buffer.concat([printed.get(kind) ?? Buffer.alloc(0), bytes]).subarray(-OUTPUT_BYTES));
  if (!printed.has(FRAME.exit)) throw new Error('The sandbox ended before the check did.');

  const [output = '', remarks = ''] = [FRAME.stdout, FRAME.stderr].map((kind) =>
    printed.get(kind)?.toString(),
  );
  const ending = /check ended: (\d+|timeout)\n$/.exec(remarks)?.[1];
  if (ending === undefined) return unjudged('The check could not be run in the sandbox.', remarks);
  if (ending === '0') return { status: 'passed', reason: null, output };
  const reason = ending === 'timeout' ? `took over ${seconds} s` : `exited with ${ending}`;
  return { status: 'failed', reason: `The check ${reason}.`, output };
}

async function send(stream: Duplex, { check, answer, archive }: CheckInput): Promise<void> {
  const write = (frame: Buffer): Promise<unknown> => new Promise((written) => stream.write(frame, written));
  const texts = [check.command, answer].map((text) => Buffer.from(`${text.replaceAll('\0', '')}\0`));
  for (const pieces of [texts, archive ?? []])
    for await (const piece of pieces)
      for (let start = 0; start < piece.length && !stream.destroyed; start += FRAME_BYTES)
        await write(encodeFrame(FRAME.stdin, piece.subarray(start, start + FRAME_BYTES)));
  await write(encodeFrame(FRAME.control, JSON.stringify({ type: 'end_input' })));
}
