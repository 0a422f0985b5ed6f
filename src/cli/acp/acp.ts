// `cuttle acp`: the agent's end of the Agent Client Protocol, on stdin and stdout.

import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { SCRIPTED_MODEL } from '../../model/capabilities.js';
import { messageOf } from '../../wire/errors.js';
import type { Page } from '../../wire/paging.js';
import type { SessionResource } from '../../wire/sessions.js';
import { planFrom, type SessionPlan, startSession, type WorkFlags } from '../agent/start.js';
import { connect, type ServerConnection } from '../client/connection.js';
import { EXIT, exitOnSignals, Failure, failureOf, onExit } from '../exit.js';
import { LocalFolder } from '../folder/local-folder.js';
import { requireOpen } from '../sessions/lookup.js';
import { EditorSession } from './editor-session.js';
import { code } from './markdown.js';
import { Project } from './project.js';

/** In a session's metadata: the folder that it has a copy of. */
const FOLDER_KEY = 'cuttle.folder';
const PAGE = 100;
const ERROR_CODES: Record<number, number> = { [EXIT.usage]: -32602, [EXIT.notFound]: -32002 };
const INTERNAL_ERROR = -32603;

type EditorFlags = Pick<WorkFlags, 'agent' | 'environment' | 'model' | 'vault' | 'memory' | 'budget' | 'yes'>;

export async function serveEditor(flags: EditorFlags, version: string): Promise<void> {
  const sessions = new EditorSessions(planFrom(flags), Boolean(flags.yes));
  exitOnSignals();
  const connection = acp
    .agent({ name: 'cuttle' })
    .onRequest('initialize', () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentInfo: { name: 'cuttle', title: 'Cuttle', version },
      agentCapabilities: {
        loadSession: true,
        promptCapabilities: { image: true, embeddedContext: true },
        sessionCapabilities: { list: {}, close: {} },
      },
    }))
    .onRequest('session/new', ({ params, client }) => sessions.start(params, client).catch(explain))
    .onRequest('session/load', ({ params, client }) => sessions.load(params, client).catch(explain))
    .onRequest('session/list', ({ params }) => sessions.list(params).catch(explain))
    .onRequest('session/prompt', ({ params }) => sessions.prompt(params).catch(explain))
    .onRequest('session/close', ({ params }) => sessions.close(params).catch(explain))
    .onNotification('session/cancel', ({ params }) => sessions.cancel(params))
    .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
  await connection.closed;
}

/** The SDK would say "Internal error", and editors show little but that message. */
function explain(error: unknown): never {
  const failure = failureOf(error);
  // The folder came from the editor, and not from that flag.
  const message = messageOf(failure ?? error).replace(/^--dir: /, '');
  throw new acp.RequestError(ERROR_CODES[failure?.exitCode ?? EXIT.failed] ?? INTERNAL_ERROR, message);
}

class EditorSessions {
  private readonly open = new Map<string, EditorSession>();

  constructor(
    private readonly plan: SessionPlan,
    private readonly allowsAll: boolean,
  ) {}

  async start(request: acp.NewSessionRequest, editor: acp.AgentContext): Promise<acp.NewSessionResponse> {
    const project = await projectAt(request.cwd);
    const server = await connect({ start: true });
    const metadata = { [FOLDER_KEY]: project.folder.root };
    const session = await startSession(server.client, { ...this.plan, metadata });
    await this.join(server, session, project, request, editor);
    return { sessionId: session.id };
  }

  async load(request: acp.LoadSessionRequest, editor: acp.AgentContext): Promise<acp.LoadSessionResponse> {
    const project = await projectAt(request.cwd);
    const server = await connect({ start: true });
    const session = await server.client.beta.sessions.retrieve(request.sessionId);
    const origin = session.metadata[FOLDER_KEY];
    if (origin !== project.folder.root)
      throw new Failure(
        origin === undefined
          ? `This session was not started in an editor. Use \`cuttle chat ${session.id}\`.`
          : `This session has a copy of ${origin}. Open that folder to load it.`,
        EXIT.usage,
      );
    requireOpen(session);
    await this.open.get(session.id)?.close();
    await this.join(server, session, project, request, editor);
    return {};
  }

  /** An editor starts a session whenever its panel opens. Only one that has had a prompt has a title. */
  async list({ cwd, cursor }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
    const { client } = await connect({ start: true });
    const root = cwd && existsSync(cwd) ? realpathSync.native(cwd) : cwd;
    const metadata = root ? `${FOLDER_KEY}=${root}` : undefined;
    const query = { metadata, order_by: 'updated_at', limit: PAGE, page: cursor ?? undefined };
    const { data, next_page } = await client.get<Page<SessionResource>>('/v1/sessions', { query });
    const sessions = data.flatMap(({ id, title, updated_at, metadata: { [FOLDER_KEY]: folder } }) =>
      folder && title ? { sessionId: id, cwd: cwd ?? folder, title, updatedAt: updated_at } : [],
    );
    return { sessions, nextCursor: next_page };
  }

  async prompt({ sessionId, prompt }: acp.PromptRequest): Promise<acp.PromptResponse> {
    return { stopReason: await this.opened(sessionId).prompt(prompt) };
  }

  cancel({ sessionId }: acp.CancelNotification): void {
    this.open.get(sessionId)?.cancel();
  }

  async close({ sessionId }: acp.CloseSessionRequest): Promise<acp.CloseSessionResponse> {
    const session = this.opened(sessionId);
    this.open.delete(sessionId);
    await session.close();
    return {};
  }

  private opened(id: string): EditorSession {
    const session = this.open.get(id);
    if (!session)
      throw new Failure(`The session ${id} is not open. Load it, or start another.`, EXIT.notFound);
    return session;
  }

  private async join(
    server: ServerConnection,
    session: SessionResource,
    project: Project,
    request: acp.NewSessionRequest,
    editor: acp.AgentContext,
  ): Promise<void> {
    const cautions = this.cautionsOn(request, session);
    const joined = await EditorSession.join({
      server,
      session,
      project,
      editor,
      cautions,
      allowsAll: this.allowsAll,
    });
    this.open.set(session.id, joined);
    // A temporary server ends with this command, and would take the work up again whenever the next one starts.
    if (server.local?.isTemporary) onExit(() => joined.close());
  }

  private cautionsOn(
    { mcpServers, additionalDirectories }: acp.NewSessionRequest,
    { agent }: SessionResource,
  ): string[] {
    const cautions: string[] = [];
    if (mcpServers.length > 0)
      cautions.push(
        `The editor's MCP servers are not used: ${mcpServers.map(({ name }) => code(name)).join(', ')}. To use one, add it to the agent's \`mcp_servers\`.`,
      );
    if (additionalDirectories?.length)
      cautions.push(`The agent has no copy of these folders: ${additionalDirectories.map(code).join(', ')}.`);
    if (agent.model.id === SCRIPTED_MODEL && this.plan.model === undefined)
      cautions.push(
        `This is the model "${SCRIPTED_MODEL}", which only runs lines that begin with "$ ". \`cuttle doctor\` says what to set for a real one.`,
      );
    return cautions;
  }
}

async function projectAt(cwd: string): Promise<Project> {
  if (!isAbsolute(cwd)) throw new Failure(`cwd must be an absolute path, and ${cwd} is not.`, EXIT.usage);
  return new Project(cwd, await LocalFolder.open(cwd));
}
