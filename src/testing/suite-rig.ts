// What a case of the harness suite runs on: real `cuttle serve` processes, the stand-in model and the official SDK.

import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import type { PublicEvent } from '../wire/events.js';
import { type StandIn, startStandIn } from './stand-in.js';

export interface SuiteOptions {
  /** The harness's name. One that is a `command` needs none. */
  harness?: string;
  /** A harness that is a program, as the config file would give it. */
  command?: string[];
  /** More that the program may read. */
  folders?: string[];
  /** The file that exports it, if it is a module. */
  module?: string;
  /** Gives the URL of a new, empty PostgreSQL database. With it, the other node is one of a real cluster. */
  newDatabase?(): Promise<string>;
  /** More variables for the servers. Of this process's own they get only PATH. */
  env?: Record<string, string>;
}

export const ANSWER = 'This is the answer.';
const KEY = 'harness-suite-key';
const PATIENCE_MS = 45_000;

type Events = Parameters<Anthropic['beta']['sessions']['events']['send']>[1]['events'];

/** The servers have another working folder. */
const fromHere = (word: string): string => (/[./]/.test(word) && existsSync(word) ? resolve(word) : word);

export class Rig {
  private readonly folder = mkdtempSync(join(tmpdir(), 'cuttle-suite-'));
  private env: Record<string, string | undefined> = {};
  private node = 0;
  private server: ChildProcess | undefined;
  private model: StandIn | undefined;
  private beta!: Anthropic['beta'];
  private sessionId = '';

  constructor(private readonly options: SuiteOptions) {}

  /** Everything that the model has been sent. */
  get seen(): string {
    return JSON.stringify(this.model?.requests.map(({ messages }) => messages));
  }

  /** A new session. The first time that its model is offered a shell, it runs `command`. Otherwise it answers. */
  async begin({
    command,
    ask = false,
    inCluster = false,
  }: {
    command?: string;
    ask?: boolean;
    inCluster?: boolean;
  }): Promise<void> {
    const {
      command: program,
      harness = program && 'program',
      folders,
      module,
      newDatabase,
      env,
    } = this.options;
    if (!harness) throw new Error('harnessSuite needs a harness or a command.');
    const config = join(this.folder, 'cuttle.json');
    if (program) {
      const entry = { command: program.map(fromHere), folders: folders?.map((folder) => resolve(folder)) };
      writeFileSync(config, JSON.stringify({ harnesses: { [harness]: entry } }));
    }
    const commands = command === undefined ? [] : [command];
    this.model = await startStandIn({
      script: ({ tools }) => {
        const name = tools
          ?.flatMap((tool) => ('name' in tool ? tool.name : []))
          .find((each) => /(^|_)bash$|^exec_command$/i.test(each));
        if (!name || commands.length === 0) return { text: ANSWER };
        return {
          calls: [{ name, input: { [name === 'exec_command' ? 'cmd' : 'command']: commands.pop() } }],
        };
      },
    });
    this.env = {
      PATH: process.env.PATH,
      CUTTLE_PORT: '0',
      CUTTLE_API_KEY: KEY,
      CUTTLE_MODEL_BASE_URL: this.model.url,
      CUTTLE_MODEL_API_KEY: 'unused',
      CUTTLE_HARNESSES: module && resolve(module),
      CUTTLE_CONFIG: program && config,
      ...(inCluster &&
        newDatabase && {
          CUTTLE_DATABASE_URL: await newDatabase(),
          CUTTLE_BLOB_URL: `file://${this.folder}/blobs`,
          CUTTLE_MASTER_KEY: randomBytes(32).toString('base64'),
        }),
      ...env,
    };
    await this.start();
    const permission_policy = ask ? { type: 'always_ask' as const } : undefined;
    const agent = await this.beta.agents.create({
      name: 'suite',
      model: 'claude-sonnet-5-6',
      tools: [{ type: 'agent_toolset_20260401', default_config: { permission_policy } }],
      metadata: { 'cuttle.harness': harness },
    });
    const environment = await this.beta.environments.create({ name: 'suite' });
    this.sessionId = (
      await this.beta.sessions.create({ agent: agent.id, environment_id: environment.id })
    ).id;
  }

  async send(...events: Events): Promise<void> {
    await this.beta.sessions.events.send(this.sessionId, { events });
  }

  say(text: string): Promise<void> {
    return this.send({ type: 'user.message', content: [{ type: 'text', text }] });
  }

  /** The whole history, once the session is idle. */
  async idle(): Promise<PublicEvent[]> {
    await this.until(
      'to be idle',
      async () => (await this.beta.sessions.retrieve(this.sessionId)).status === 'idle',
    );
    return (await this.beta.sessions.events.list(this.sessionId)).data;
  }

  callStarted(): Promise<void> {
    return this.until('to start its call', async () => {
      const response = await fetch(
        `${this.env.CUTTLE_URL}/v1/sessions/${this.sessionId}/log?types=call.started`,
        { headers: { 'x-api-key': KEY } },
      );
      return (await response.text()).includes('call.started');
    });
  }

  /** Kills the server, and starts another. Another node has another home, working folder and data folder. */
  async replaceServer({ onAnotherNode }: { onAnotherNode: boolean }): Promise<void> {
    await this.kill();
    const [from, to] = [this.node, onAnotherNode ? ++this.node : this.node].map((node) =>
      join(this.folder, `node-${node}`),
    );
    if (from && to && !this.env.CUTTLE_DATABASE_URL) renameSync(from, to);
    await this.start();
  }

  async end(): Promise<void> {
    // Deleting the session ends its sandbox, which would outlive the server.
    await this.send({ type: 'user.interrupt' })
      .then(() => this.idle())
      .then(() => this.beta.sessions.delete(this.sessionId))
      .catch(() => {});
    await this.kill();
    await this.model?.close();
    rmSync(this.folder, { recursive: true, force: true });
    if (this.model?.refusals.length)
      throw new Error(`The model refused a request: ${this.model.refusals[0]}`);
  }

  private async start(): Promise<void> {
    const cli = join(dirname(createRequire(import.meta.url).resolve('cuttle/package.json')), 'dist/cli.js');
    const home = join(this.folder, `node-${this.node}`);
    mkdirSync(home, { recursive: true });
    const server = spawn(process.execPath, [cli, 'serve'], {
      cwd: home,
      env: { ...this.env, HOME: home, CUTTLE_DATA_DIR: join(home, 'data') },
    });
    this.server = server;
    let output = '';
    const baseURL = await new Promise<string>((listening, failed) => {
      for (const stream of [server.stdout, server.stderr])
        stream.on('data', (chunk) => {
          output += chunk;
          const url = /listening on (\S+)\n/.exec(output)?.[1];
          if (url) listening(url);
        });
      server.on('close', () => failed(new Error(`The server did not start: ${output}`)));
    });
    this.env.CUTTLE_URL = baseURL;
    const { default: Client } = await import('@anthropic-ai/sdk');
    this.beta = new Client({ baseURL, apiKey: KEY, authToken: null, maxRetries: 0 }).beta;
  }

  private async kill(): Promise<void> {
    if (this.server?.kill('SIGKILL')) await once(this.server, 'exit');
  }

  private async until(what: string, isSo: () => Promise<boolean>): Promise<void> {
    for (const deadline = Date.now() + PATIENCE_MS; !(await isSo()); await sleep(25))
      if (Date.now() > deadline) throw new Error(`The session took over ${PATIENCE_MS / 1000} s ${what}.`);
  }
}
