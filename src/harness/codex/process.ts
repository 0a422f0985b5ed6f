import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { WebSocketServer } from 'ws';
import * as z from 'zod';
import { WORKSPACE } from '../../runner/protocol.js';
import { messageOf } from '../../wire/errors.js';
import { openGateway } from '../jail/gateway.js';
import type { Jail } from '../jail/jail.js';
import type { Jails } from '../jail/jails.js';
import { responsesRoute } from '../jail/responses-route.js';
import type { VendorProcess } from '../vendor/vendor-harness.js';
import { planFor } from './config.js';
import { NotFound, Peer } from './peer.js';
import type { CodexRequests } from './requests.js';
import { BRIDGE } from './tools.js';

const startedThread = z.object({ thread: z.object({ id: z.string() }) });
const toolCall = z.object({ arguments: z.unknown() });
const endedTurn = z.object({ turn: z.object({ error: z.object({ message: z.string() }).nullish() }) });

/** Codex's app-server, in a jail. It knows of no session: it starts a turn, whose first request waits for `serve`. */
export class CodexProcess implements VendorProcess {
  readonly jail: Jail;
  readonly lastWords: Promise<string>;
  private requests: CodexRequests | undefined;
  private begin = (_: CodexRequests): void => {};
  private end = (_: string): void => {};

  constructor(jails: Jails, folder: string, model: { id: string; window: number }) {
    this.jail = jails.start(planFor(folder, model.window));
    this.lastWords = new Promise((ended) => {
      this.end = ended;
    });
    void this.lastWords.then(() => this.jail.end());
    const served = new Promise<CodexRequests>((begun) => {
      this.begin = begun;
    });
    const server = openGateway(
      this.jail,
      responsesRoute(async (request) => (await served).answer(request)),
    );
    new WebSocketServer({ server }).on('error', this.fail).on('connection', (socket) => {
      const executor = new Peer(
        (text) => socket.send(text),
        (method, params) => this.execute(method, params),
      );
      socket.on('error', this.fail).on('message', (data) => executor.hear(String(data)).catch(this.fail));
    });
    this.startTurn(model.id).catch(this.fail);
  }

  serve(requests: CodexRequests): void {
    this.requests = requests;
    this.begin(requests);
  }

  private readonly fail = (error: unknown): void => this.end(messageOf(error));

  private async startTurn(model: string): Promise<void> {
    const { stdin, stdout } = this.jail.process;
    const app = new Peer(
      (text) => stdin.write(`${text}\n`),
      (method, params) => this.attend(method, params),
    );
    createInterface(stdout).on('line', (line) => app.hear(line).catch(this.fail));
    await app.call('initialize', {
      clientInfo: { name: 'cuttle', version: '1' },
      capabilities: { experimentalApi: true },
    });
    const dynamicTools = [
      { type: 'function', name: BRIDGE, description: '', inputSchema: { type: 'object' } },
    ];
    const { thread } = startedThread.parse(
      await app.call('thread/start', { model, cwd: WORKSPACE, ephemeral: true, dynamicTools }),
    );
    await app.call('turn/start', { threadId: thread.id, input: [{ type: 'text', text: 'Go on.' }] });
  }

  private async attend(method: string, params: unknown): Promise<unknown> {
    if (method === 'turn/completed')
      this.end(endedTurn.parse(params).turn.error?.message ?? 'Its turn ended.');
    if (method !== 'item/tool/call') return undefined;
    const text = await this.requests?.useBridge(toolCall.parse(params).arguments);
    return { success: true, contentItems: [{ type: 'inputText', text }] };
  }

  private execute(method: string, params: unknown): unknown {
    if (method === 'initialize') return { sessionId: 'cuttle' };
    if (method === 'environment/info')
      return { shell: { name: 'bash', path: '/bin/bash' }, cwd: pathToFileURL(WORKSPACE) };
    // Any other command goes over the bridge.
    if (method === 'process/start')
      throw new Error("Nothing was run. apply_patch <<'EOF' must be a command by itself.");
    // Between calls it only looks for projects and skills, which is no reason to start a sandbox.
    const files = this.requests?.files;
    if (!files) throw new NotFound('There is no such file.');
    return files.serve(method, params);
  }
}
