import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import schema from '@agentclientprotocol/sdk/schema/v1/schema.json';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect } from 'vitest';
import { Command, newFolder } from './command.js';

const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, 'acp');
const TYPES = {
  initialize: 'InitializeResponse',
  'session/new': 'NewSessionResponse',
  'session/load': 'LoadSessionResponse',
  'session/list': 'ListSessionsResponse',
  'session/close': 'CloseSessionResponse',
  'session/prompt': 'PromptResponse',
  'session/update': 'SessionNotification',
  'session/request_permission': 'RequestPermissionRequest',
};

function expectValid(method, value) {
  expect(ajv.validate(`acp#/$defs/${TYPES[method]}`, value), `${method}: ${ajv.errorsText()}`).toBe(true);
}

export function newProject(files = {}) {
  const cwd = realpathSync(newFolder());
  const at = (name) => join(cwd, name);
  const write = (name, text, mode = 0o644) => {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), text, { mode });
  };
  for (const [name, text] of Object.entries(files)) write(name, text);
  execFileSync('git', ['init', '--quiet'], { cwd });
  return { cwd, at, write, read: (name) => readFileSync(at(name), 'utf8') };
}

/** The SDK's client, with a `cuttle acp` of its own. All that the command sends is checked against the protocol's schema. */
export class Editor {
  readonly command: Command;
  readonly updates = [];
  readonly questions = [];
  answer = (_question): unknown => ({ outcome: 'selected', optionId: 'allow' });
  sessionId = '';
  private readonly agent: acp.ClientContext;

  constructor(args, env) {
    this.command = new Command(['acp', ...args], { env });
    const { stdin, stdout } = this.command.process;
    const stream = acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout.pipe(new PassThrough())));
    this.agent = acp
      .client({ name: 'test' })
      .onNotification('session/update', ({ params }) => void this.updates.push(params.update))
      .onRequest('session/request_permission', async ({ params }) => {
        this.questions.push(params);
        return { outcome: await this.answer(params) };
      })
      .connect(stream).agent;
  }

  async request(method, params) {
    const response = await this.agent.request(method, params);
    expectValid(method, response);
    for (const line of this.command.stdout.split('\n').slice(0, -1)) {
      const { method, params } = JSON.parse(line);
      if (method in TYPES) expectValid(method, params);
    }
    return response;
  }

  async open(cwd, { sessionId = undefined, mcpServers = [] } = {}) {
    await this.request('initialize', { protocolVersion: acp.PROTOCOL_VERSION });
    const opened = await this.request(sessionId ? 'session/load' : 'session/new', {
      cwd,
      mcpServers,
      sessionId,
    });
    this.sessionId = sessionId ?? opened.sessionId;
    return this;
  }

  /** Forgets the updates that came before it. */
  async prompt(...blocks) {
    this.updates.length = 0;
    const prompt = blocks.map((block) => (typeof block === 'string' ? { type: 'text', text: block } : block));
    return (await this.request('session/prompt', { sessionId: this.sessionId, prompt })).stopReason;
  }

  cancel() {
    return this.agent.notify('session/cancel', { sessionId: this.sessionId });
  }

  quit() {
    this.command.process.stdin.end();
    return this.command.exited;
  }

  said(kind = 'agent_message_chunk') {
    return this.updates
      .filter(({ sessionUpdate }) => sessionUpdate === kind)
      .map(({ content }) => content.text)
      .join('');
  }

  /** Each as it stands after its updates. */
  get calls() {
    return this.updates
      .filter(({ sessionUpdate }) => sessionUpdate === 'tool_call')
      .map(({ toolCallId }) =>
        Object.assign({}, ...this.updates.filter((each) => each.toolCallId === toolCallId)),
      );
  }
}
