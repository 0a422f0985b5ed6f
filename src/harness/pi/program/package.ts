// As much of pi's interface as the program uses. The package is no dependency of Cuttle's, so its own types are not at hand.

import type { PiContent, PiMessage, PiReply, Question } from '../protocol.js';

export interface PiTool<Input = never> {
  name: string;
  description: string;
  parameters: Question<'respond'>['tools'][number]['input_schema'];
  executionMode?: 'sequential';
  execute(callId: string, input: Input): Promise<{ content: PiContent[]; isError?: boolean }>;
}

export interface Inputs {
  bash: { command: string; timeout?: number };
  read: { path: string; offset?: number; limit?: number };
  edit: { path: string; edits: { oldText: string; newText: string }[] };
  write: { path: string; content: string };
}

/** What pi's file tools do their input and output with. */
interface WithOperations {
  operations: {
    access(): Promise<void>;
    readFile(): Promise<Buffer>;
    writeFile?(path: string, content: string): Promise<void>;
    detectImageMimeType?(): Promise<string | undefined>;
  };
}

export type Stamped = PiReply & { model: string; provider: string; api: string; timestamp: number };

export interface SessionManager {
  appendMessage(message: Stamped | Exclude<PiMessage, PiReply>): void;
  appendCompaction(summary: string, firstKeptEntryId: undefined, tokensBefore: number): void;
  getEntries(): { id: string; message?: PiMessage }[];
}

export interface Compacted {
  summary: string;
  firstKeptEntryId: string;
}

export interface AgentSession {
  systemPrompt: string;
  agent: {
    streamFunction(
      model: unknown,
      context: { messages: { content: string | PiContent[] }[] },
    ): AsyncIterable<never> & { result(): Promise<Stamped> };
    /** The loop waits for each of these listeners. */
    subscribe(listener: (event: { type: string; message?: PiMessage }) => Promise<void>): void;
  };
  subscribe(listener: (event: { type: string; result?: Compacted }) => void): void;
  setAutoCompactionEnabled(enabled: boolean): void;
  sendCustomMessage(
    message: { customType: string; content: [] },
    options: { triggerTurn: true },
  ): Promise<void>;
}

export interface Pi {
  createAgentSession(options: object): Promise<{ session: AgentSession }>;
  createExtensionRuntime(): unknown;
  ModelRuntime: { create(options: object): Promise<unknown> };
  SessionManager: { inMemory(cwd: string): SessionManager };
  SettingsManager: { inMemory(settings: object): unknown };
  DEFAULT_COMPACTION_SETTINGS: { reserveTokens: number; keepRecentTokens: number };
  DEFAULT_MAX_LINES: number;
  truncateHead(text: string): { content: string; outputLines: number };
  createBashToolDefinition(cwd: string, options: { exposeSessionEnvironment: false }): PiTool<Inputs['bash']>;
  createReadToolDefinition(cwd: string, options?: WithOperations): PiTool<Inputs['read']>;
  createEditToolDefinition(cwd: string, options?: WithOperations): PiTool<Inputs['edit']>;
  createWriteToolDefinition(cwd: string): PiTool<Inputs['write']>;
}
