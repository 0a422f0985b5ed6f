import { expect, onTestFinished, test, vi } from 'vitest';
import { Cipher, newCipherKey } from '../../src/base/cipher.js';
import { toolProxy } from '../../src/proxies/local-tool-proxy.js';
import { SessionTokens } from '../../src/proxies/session-tokens.js';

const definition = { primaryThreadId: 'sthr_1', agent: { name: 'lead' } };
const head = { id: 'sesn_one', epoch: 2, threadId: 'sthr_1', definition, state: { threads: {} } };
const log = { getHead: async (id) => [head, { ...head, id: 'sesn_two' }].find((each) => each.id === id) };
const tokens = new SessionTokens(new Cipher(newCipherKey()), log);
const REFUSED = 'forged, expired or of an old epoch';

test('a token gives its session, for five minutes', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const token = tokens.issue(head);
  vi.setSystemTime(Date.now() + 299_999);
  expect(await tokens.verify(token)).toMatchObject(head);
  vi.setSystemTime(Date.now() + 1);
  await expect(tokens.verify(token)).rejects.toThrow(REFUSED);
});

test.each([
  ['is empty', ''],
  ['has no signature', tokens.issue(head).replace(/\w+$/, '')],
  ['is signed with another key', new SessionTokens(new Cipher(newCipherKey()), log).issue(head)],
  ['has had its session changed', tokens.issue(head).replace('one', 'two')],
  ['has had its epoch changed', tokens.issue({ ...head, epoch: 1 }).replace('.1.', '.2.')],
  ['has had its expiry changed', tokens.issue(head).replace('.2.', '.2.9')],
  ['has had its thread changed', tokens.issue({ ...head, threadId: 'sthr_2' }).replace('sthr_2', 'sthr_1')],
  ['is of an old epoch', tokens.issue({ ...head, epoch: 1 })],
  ['is of a deleted session', tokens.issue({ ...head, id: 'sesn_gone' })],
])('the proxy refuses a token that %s', async (_, token) => {
  const proxy = toolProxy({ tokens, mcp: {} });
  await expect(proxy.listMcpTools(token)).rejects.toThrow(REFUSED);
  for (const call of [{ server: 'crm', name: 'act' }, { name: 'web_fetch' }])
    await expect(proxy.call(token, { ...call, input: {} })).rejects.toThrow(REFUSED);
});

test("a child's token opens the hands that it was passed, and one that it has not finished with", async () => {
  const hands = ['main', 'lab', 'live'].map((name) => ({ name, id: `hand_${name}` }));
  const child = { origin: { role: 'member' }, passed: ['lab'], calls: [], hands: {} };
  const team = { ...head, definition: { ...definition, hands }, state: { threads: { sthr_2: child } } };
  const own = new SessionTokens(new Cipher(newCipherKey()), { getHead: async () => team });
  const token = own.issue({ ...head, threadId: 'sthr_2' });
  const opened = async () =>
    (await Promise.allSettled(hands.map(({ id }) => own.handOf(token, id)))).flatMap(
      ({ value }) => value?.name ?? [],
    );
  expect(await opened()).toEqual(['lab']);
  child.calls = [
    { hand: 'main', permission: 'allow' },
    { hand: 'live', permission: 'deny' },
  ];
  expect(await opened()).toEqual(['main', 'lab']);
  Object.assign(child, { calls: [], hands: { live: { unsaved: [{ id: 'sevt_1' }] } } });
  expect(await opened()).toEqual(['lab', 'live']);
});
