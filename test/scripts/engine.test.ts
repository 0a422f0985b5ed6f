import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { ScriptProcesses } from '../../src/runtime/scripts/processes.js';
import { SCRIPT_LIMITS } from '../../src/runtime/scripts/script.js';

const processes = new ScriptProcesses({ ...SCRIPT_LIMITS, stepSeconds: 50 });
afterAll(() => processes.close());

const STARTED = Date.parse('2026-05-01T00:00:00Z');

function open(source, { signal = new AbortController().signal, on = processes } = {}) {
  return on.open({ source, startedAt: STARTED, asks: ['ask', 'tools.a-b.c'], tells: ['say'] }, signal);
}

const endOf = async (source, options?) => (await open(source, options).step([])).end;

function scriptProcesses() {
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  return children
    .filter((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('script-process'))
    .map(Number);
}

describe('a script that outlives its return', () => {
  const lasting = (source, on = processes) =>
    on.open(
      { source, startedAt: STARTED, asks: ['ask'], tells: [], outlivesReturn: true },
      new AbortController().signal,
    );
  const [yes, no] = [{ value: 'yes' }, { error: 'no' }];

  it.each([
    ['async function main() { await ask(); await ask() }\nmain(); return 1', [yes, yes], { returned: '1' }],
    ['return Promise.race([ask(), ask()])', [yes, no], { returned: '"yes"' }],
    ['async function main() { await ask(); throw 7 }\nmain()', [yes], { error: '7' }],
    ['ask(); await ask()', [no], { error: expect.stringContaining('Error: no') }],
    ['const early = Promise.reject(1); await 0; await early.catch(ask)', [yes], { returned: undefined }],
    ['Promise.reject(7); for (let i = 0; i < 9; i++) Promise.reject(i).catch(() => {})', [], { error: '7' }],
  ])('%j ends as it would in Node, live or replayed', async (source, given, end) => {
    const answers = given.map((answer, to) => ({ to, at: STARTED, ...answer }));
    const live = lasting(source);
    const ends = [(await live.step([])).end];
    for (const answer of answers) ends.push((await live.step([answer])).end);
    expect(ends).toEqual([...answers.map(() => undefined), end]);
    expect((await lasting(source).step(answers)).end).toEqual(end);
  });

  it('fails once it has been given too much in all', async () => {
    const on = new ScriptProcesses({ ...SCRIPT_LIMITS, answerCharacters: 2 ** 20 });
    const answers = [0, 1].map((to) => ({ to, at: STARTED, value: 'x'.repeat(600_000) }));
    expect((await lasting('for (;;) await ask()', on).step(answers)).end.error).toMatch(
      'more than 1 MB in all',
    );
  });
});

describe('a script', () => {
  const MAIN = 'async function main() {\n  await ask();\n  return await ask();\n}';
  it.each([
    [`${MAIN}\nmain()`, { returned: '1' }],
    [`${MAIN} await main(); // Go.`, { returned: '1' }],
    [`${MAIN}\nvoid main().catch((error) => {\n  say(error);\n});\n`, { returned: '1' }],
    ['const get = () => ask();\n(async () => {\n  await get();\n  return get();\n})();', { returned: '1' }],
    ['const get = () => ask();\nfor (const _ of [1, 2])\n  await get()', { returned: '1' }],
    [`${MAIN}\nmain();\nsay('begun')`, { returned: undefined }],
    ['[1].forEach(async () => { await ask(); await ask(); throw 7 })', { error: '7' }],
  ])('that does not return its work is waited for: %j', async (source, end) => {
    const script = open(source);
    let step = await script.step([]);
    for (const value of [0, 1]) {
      expect(step.end).toBeUndefined();
      step = await script.step([{ to: step.requests[0].number, at: STARTED, value }]);
    }
    expect(step.end).toEqual(end);
  });

  it('makes numbered requests, and goes on with their answers in any order', async () => {
    const script = open(`
      say('hi', { n: 1 });
      const [a, b] = await Promise.allSettled([ask('a'), tools['a-b.c']('\\0\\ud800')]);
      return [a.value, b.reason.message];`);
    expect(await script.step([])).toEqual({
      requests: [
        { number: 0, name: 'say', args: ['hi', { n: 1 }] },
        { number: 1, name: 'ask', args: ['a'] },
        { number: 2, name: 'tools.a-b.c', args: ['\0\ud800'] },
      ],
    });
    expect(await script.step([{ to: 2, at: STARTED, error: 'no' }])).toEqual({ requests: [] });
    const last = await script.step([{ to: 1, at: STARTED, value: { é: 1 } }]);
    expect(last.end).toEqual({ returned: '[{"é":1},"no"]' });
  });

  const chancy = `
    const first = await Promise.race([ask(1), ask(2)]);
    return await ask(first, Math.random(), Date.now(), new Date().getHours(), performance.now());`;
  const answers = [
    { to: 1, at: STARTED + 5, value: 'second' },
    { to: 0, at: STARTED + 9, value: 'first' },
  ];

  it('is the same when replayed, with its races, its clock and its random numbers', async () => {
    const live = open(chancy);
    const steps = [
      await live.step([]),
      await live.step(answers.slice(0, 1)),
      await live.step(answers.slice(1)),
    ];
    const { requests } = await open(chancy).step(answers);
    expect(requests).toEqual(steps.flatMap((step) => step.requests));
    expect(requests[2].args).toEqual(['second', expect.any(Number), STARTED + 5, 0, 5]);
  });

  it('goes on, and repeats no request, when its process is killed', async () => {
    const script = open(chancy);
    await script.step([]);
    const pids = scriptProcesses();
    expect(pids).not.toEqual([]);
    for (const pid of pids) process.kill(pid, 'SIGKILL');
    expect((await script.step(answers)).requests.map(({ number }) => number)).toEqual([2]);
  });

  it.each([
    ['a fenced block', '\n```js\nreturn "```"\n```\n', '```'],
    [
      'a default export',
      'export const n = 1;\nexport default async function ({ say }) { say(); return n }',
      1,
    ],
    ['exports, beside text that looks like one', 'export const a = `\nexport b`;\nreturn a', '\nexport b'],
    [
      'values that JSON would empty',
      `return [await Promise.allSettled([Promise.reject(new Error('no'))]), new Set([1]), new Map([['a', 2]]), ask()]`,
      [[{ status: 'rejected', reason: 'Error: no' }], [1], [['a', 2]], '[a promise that was not awaited]'],
    ],
  ])('may have %s', async (_, source, value) => {
    expect(await endOf(source)).toEqual({ returned: JSON.stringify(value) });
  });

  it('can reach nothing', async () => {
    const names = ['process', 'require', 'fetch', 'setTimeout', 'std', 'os', 'WebAssembly'];
    expect(await endOf(`return ${JSON.stringify(names)}.filter((name) => name in globalThis)`)).toEqual({
      returned: '[]',
    });
    expect(await endOf(`return await import('node:fs')`)).toEqual({
      error: expect.stringContaining('node:fs'),
    });
  });

  it.each([
    ['throws', `\nthrow new TypeError('bad')`, 'TypeError: bad (line 2)'],
    ['throws in a fence', '```js\nexport const a = 1;\nnull.a\n```', '(line 3)'],
    ['throws what is no error', 'throw { code: 7 }', '{"code":7}'],
    ['does not parse', '\n\nlet = = 1', /^SyntaxError: .* \(line 3\)$/],
    ['returns what is not JSON', 'const a = {}; a.a = a; return a', /circular/],
    ['waits for nothing', 'await new Promise(() => {})', /nothing can settle/],
    ['recurses', 'const f = () => f() + 1; f()', /stack/],
    ['allocates', 'const a = []; for (;;) try { a.push(new ArrayBuffer(1e7)) } catch {}', /128 MB of memory/],
    ['floods', 'for (;;) say()', /10,000 calls/],
    ['says too much at once', `ask('x'.repeat(2e6))`, /gave ask\(\) more than 1 MB/],
    ['returns too much', `return 'x'.repeat(2e6)`, /returned more than 1 MB/],
  ])('fails, and says why, if it %s', async (_, source, error) => {
    expect((await endOf(source)).error).toMatch(error);
  });

  it('fails, and says why, if it loops', async () => {
    // A script has low priority, so on a busy machine it gets a small part of each second.
    const on = new ScriptProcesses({ ...SCRIPT_LIMITS, cpuSeconds: 0.1 });
    expect(await endOf('for (;;) try { for (;;); } catch {}', { on })).toEqual({
      error: 'The script computed for more than 0.1 seconds.',
    });
  });

  it('is stopped inside a built-in function', async () => {
    const on = new ScriptProcesses({ ...SCRIPT_LIMITS, cpuSeconds: 60, stepSeconds: 0.2 });
    const source = `const text = 'x'.repeat(1e7); for (;;) text.indexOf('xy')`;
    expect(await endOf(source, { on })).toEqual({ error: expect.stringContaining('without a pause') });
  });

  it('holds up no other while it loops, and is killed by its signal', async () => {
    const on = new ScriptProcesses({ ...SCRIPT_LIMITS, cpuSeconds: 60 });
    const controller = new AbortController();
    const looping = endOf('for (;;);', { on, signal: controller.signal });
    expect(await endOf('return 1', { on })).toEqual({ returned: '1' });
    controller.abort(new Error('Stopped.'));
    await expect(looping).rejects.toThrow('Stopped.');
    on.close();
  });
});
