import { expect, onTestFinished } from 'vitest';
import { readLogStream } from './log-stream.js';

/** Holds a command until a file of that name is in its workspace. */
export const until = (name: string) => `until [ -e /workspace/${name} ]; do sleep 0.02; done`;

export async function watch(client, sessionId: string) {
  const reader = await readLogStream(client, sessionId);
  onTestFinished(reader.close);
  return { ...reader, sees: (text: string) => expect.poll(reader.text).toBe(text) };
}

/** Lets a held command go on, from another session that borrows its hand. */
export async function releaser(cuttle, sessionId: string) {
  const [{ id }] = (await cuttle.client.get(`/v1/sessions/${sessionId}/hands`)).data;
  const other = await cuttle.workbench();
  await cuttle.client.post(`/v1/sessions/${other.conversation.id}/hands`, {
    body: { name: 'held', hand_id: id },
  });
  return async (name: string) =>
    expect(await other.bash(`touch /workspace/${name}`, { hand: 'held' })).toMatchObject({
      isError: false,
    });
}
