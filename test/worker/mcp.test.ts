import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { ROOT } from '../support/server.js';
import { appears, cable, site } from './site.js';

const cuttle = useDeployment();

const DEVICE = ['--mcp', `node '${join(import.meta.dirname, 'device.mjs')}'`];
const tool = (name: string, input = {}) => ({ name: `phone__${name}`, input });
const offered = ({ conversation }) =>
  conversation
    .requests()
    .at(-1)
    .tools.map(({ name }) => name);

async function phone(env = {}) {
  const [desk, link] = [await site(cuttle), await cable(cuttle.url)];
  const worker = await desk.worker({ url: link.url, args: DEVICE, env });
  const file = (name: string) => join(worker.folder, name);
  return { desk, link, worker, file, session: await desk.session('phone') };
}

it('makes the example plotter a hand, whose tools are known while it is away', async () => {
  const desk = await site(cuttle);
  const command = `'${ROOT}/node_modules/.bin/tsx' '${ROOT}/examples/plotter-hand.ts' paper.svg`;
  const worker = await desk.worker({ args: ['--mcp', command] });
  await worker.stop();
  await cuttle.server.stop();
  await cuttle.server.start();

  const session = await desk.session('plotter');
  await session.begin({ name: 'plotter__move', input: { x: 10, y: 20, down: true } });
  expect(offered(session)).toEqual(expect.arrayContaining(['bash', 'plotter__move']));
  await worker.start();
  expect(await session.finish()).toEqual({ text: 'The pen is at 10, 20.', isError: false, errors: [] });
  expect(readFileSync(join(worker.folder, 'paper.svg'), 'utf8')).toContain('M0 0 L10 20');
});

it("gives the MCP server the user's environment, without the key", async () => {
  const { desk, session } = await phone({ ANDROID_HOME: '/opt/android' });
  const { text } = await session.run(tool('environment'));
  expect(text).toContain('/opt/android');
  expect(text).not.toContain(desk.key.key);
});

it('runs a call once though the link is cut', async () => {
  const { link, file, session } = await phone();
  await session.begin(tool('press'));
  await appears(() => file('calls'));
  link.cut();
  writeFileSync(file('release'), '');
  link.mend();
  expect(await session.finish()).toEqual({ text: 'pressed', isError: false, errors: [] });
  expect(readFileSync(file('calls'), 'utf8')).toBe('press\n');
});

it('never repeats a call that was under way when the worker died', async () => {
  const { worker, file, session } = await phone();
  await session.begin(tool('press'));
  await appears(() => file('calls'));
  await worker.stop('SIGKILL');
  await worker.start();
  expect((await session.finish()).text).toContain('outcome of this call is unknown');
  expect(readFileSync(file('calls'), 'utf8')).toBe('press\n');
});

it('passes an interrupt on to the MCP server', async () => {
  const { file, session } = await phone();
  await session.begin(tool('press'));
  await appears(() => file('calls'));
  expect((await session.interrupt()).text).toContain('interrupted');
  await appears(() => file('cancelled'));
});

it('starts a crashed MCP server again and says so, and follows changes to its tools', async () => {
  const { desk, session } = await phone();
  expect((await session.run(tool('crash'))).text).toContain('The MCP server stopped during a call');
  expect((await session.run(tool('grow'))).text).toMatch(/^grew.*has restarted/s);
  await expect.poll(async () => (await desk.workers())[0].tools).toContain('grown');
  expect((await session.run(tool('grown'))).text).toBe('new');
});

it('refuses a command that is no MCP server, and a worker of the other kind', async () => {
  const { desk } = await phone();
  await expect(desk.worker({ args: ['--mcp', 'exit 3'] })).rejects.toThrow('The MCP server did not start');
  await expect(desk.worker()).rejects.toThrow('all use --mcp, or none does');
});

it("takes a careless MCP server's schemas, results and instructions", async () => {
  const desk = await site(cuttle);
  await desk.worker({ args: ['--mcp', `node '${join(import.meta.dirname, 'careless-device.mjs')}'`] });
  const session = await desk.session('phone');
  expect(await session.run(tool('list'))).toMatchObject({ isError: false });
  const { system, tools } = session.conversation.requests().at(-1);
  expect(JSON.stringify(system)).toMatch(/of the hand phone says .* not the user's.*Unlock it first/);
  const [alias] = Object.keys(tools.find(({ name }) => name === 'phone__list').input_schema.properties);
  const { text } = await session.run(tool('list', { [alias]: 5 }));
  expect(text).toMatch(/^Listed.\s*{"page\[size\]":5}$/);
});
