// The server and the runner speak HTTP/2 over one channel: a POST to /<name> for each of `Requests`, with JSON both ways.
// Files go as records, in the answer to /scan and the body of /restore. A /tunnel carries one connection to the proxy.
// The answer to /handover is for the next runner: see handover.ts. The body of /ripgrep is that program.
// A /visit is a person's: see visit-protocol.ts.

/** A sandbox outlives an upgrade of its server, so `hello` answers with this. The first version answers with none. */
export const RUNNER_VERSION = 2;

export const WORKSPACE = '/workspace';
const SESSION_DIR = '/mnt/session';
export const HOME = '/home/agent';

/** What checkpoints cover, by the names that they have there. */
export const SAVED_FOLDERS = { workspace: WORKSPACE, session: SESSION_DIR, home: HOME };

/** Beside those, a checkpoint has under this name what was changed in a sandbox's own system. */
export const SYSTEM_CHANGES = 'system';
export const CHECKPOINT_FOLDERS = [...Object.keys(SAVED_FOLDERS), SYSTEM_CHANGES];

/** Folders that a bubblewrap sandbox keeps in its home folder, so that checkpoints cover them too. */
export const KEPT_IN_HOME = { '/mnt': '.mnt', '/var/tmp': '.var-tmp' };

/** Where mounts go. */
export const UPLOADS_DIR = `${SESSION_DIR}/uploads`;
export const SKILLS_DIR = `${WORKSPACE}/skills`;
export const MEMORY_DIR = '/mnt/memory';

/** Where the files of `hello` go. Each name is a URI-encoded path, since an earlier runner makes no folders. */
export const SETTINGS_DIR = '/run/cuttle';
/** A file whose name ends so is decoded, and loses the ending. */
export const BASE64_ENDING = '.base64';
export const PROXY_PORT = 3128;
/** In `SETTINGS_DIR`: a script that gives the network's variables to a shell that has lost them. */
export const NETWORK_SCRIPT = 'network.sh';
/** The one of those files that holds every certificate that a sandbox trusts. */
export const CA_BUNDLE = `${SETTINGS_DIR}/ca.pem`;
/** The one of those files that names Cargo's mirror. */
export const CARGO_CONFIG = 'cargo.toml';

/** A sandbox's names for itself, which never go to the proxy. */
export const OWN_HOSTS = ['localhost', '127.0.0.1', '::1', '0.0.0.0', '::', 'sandbox'];
/** So are the names that end in this. */
export const OWN_DOMAIN = '.localhost';
/** And these addresses, unless the operator has listed one of them as a way to the server's machine. */
export const LOOPBACK_RANGE = '127.0.0.0/8';

export function isOwnHost(host: string): boolean {
  return OWN_HOSTS.includes(host.replace(/^\[|\]$/g, '')) || host.endsWith(OWN_DOMAIN);
}

export function isInLoopbackRange(host: string): boolean {
  return /^127(\.\d+){3}$/.test(host);
}

/** The checkpoint that a scan starts from, or that a restore brings. */
export const ROOT_HEADER = 'checkpoint-root';
/** Lists what the server allows a scan. An older server sends none, and an older runner ignores it. */
export const ALLOWS_HEADER = 'checkpoint-allows';
export type ScanAllowance = 'kept';
/** The listening socket, which the provider passes in unless it gives the runner a path to listen at. */
export const CONTROL_FD = 3;
/** Where the provider has made a cgroup for commands, this variable has its `CommandLimits`, as JSON. */
export const CGROUP_VARIABLE = 'SANDBOX_CGROUP';
/** That group's open files. Node keeps descriptors below 16 from its children. */
export const CGROUP_FDS = { memoryEvents: 10, processEvents: 11, processCount: 12, firstEntrance: 13 };

export interface CommandLimits {
  memory_mb: number;
  processes: number;
  /** A process enters the group by writing 0 to this many descriptors, one for each hierarchy. */
  entrances: number;
}

/** The status that refuses a session's older epoch. */
export const STALE_EPOCH = 409;
export const HTTP2_OPTIONS = { maxSessionMemory: 256, settings: { initialWindowSize: 1024 * 1024 } };
/** The headers of an answer. To write a date Node would load its time zones, which takes a sixth of a sandbox's start. */
export const UNDATED = { date: '' };

export const DEFAULT_TIMEOUT_MS = 300_000;
export const MAX_TIMEOUT_MS = 3_600_000;

/** The most that one call gives a script. */
export const SCRIPT_RESULT = { bytes: 1024 * 1024, inWords: '1 MB' };

interface Readership {
  /** Set by the server if a script is to read the result, which is then whole and plain, or else an error. */
  isForScript?: boolean;
}

export interface BashInput extends Readership {
  command?: string;
  restart?: boolean;
  timeout_ms?: number;
  run_in_background?: boolean;
  job?: string;
  input?: string;
  close_input?: boolean;
  stop?: boolean;
  wait_for?: string;
  wait_ms?: number;
  /** For Cuttle's own commands, whose results are parsed: nothing is added about what runs in the background. */
  withoutNews?: true;
}

/** If a call prints nothing for this long, a request for its output is given an empty piece. */
export const OUTPUT_WAIT_MS = 20_000;

/** How long a call waits for a job, unless it says. */
export const JOB_WAIT_MS = { plain: 1000, forText: 60_000 };

/** The longest that a call of `bash` may take. */
export function timeAllowed({ job, run_in_background, timeout_ms, wait_ms, wait_for }: BashInput): number {
  if (!job && !run_in_background) return timeout_ms || DEFAULT_TIMEOUT_MS;
  if (wait_ms !== undefined) return wait_ms;
  if (job && timeout_ms) return timeout_ms;
  return wait_for ? JOB_WAIT_MS.forText : JOB_WAIT_MS.plain;
}

/** `read` gives a file up to this size whole, and as it is. */
export const MAX_WHOLE_READ_BYTES = 100_000;

export interface ReadInput extends Readership {
  file_path: string;
  view_range?: number[];
  line_numbers?: boolean;
}

export interface WriteInput {
  file_path: string;
  content: string;
}

export interface EditInput {
  file_path: string;
  old_string: string;
  new_string: string;
  replace_all?: boolean;
}

export interface GlobInput extends Readership {
  pattern: string;
  path?: string;
  limit?: number;
  include_ignored?: boolean;
}

export interface GrepInput extends GlobInput {
  glob?: string;
  context?: number;
  ignore_case?: boolean;
  files_only?: boolean;
}

export type FileToolCall =
  | { name: 'read'; input: ReadInput }
  | { name: 'write'; input: WriteInput }
  | { name: 'edit'; input: EditInput }
  | { name: 'glob'; input: GlobInput }
  | { name: 'grep'; input: GrepInput };
export type ToolCall = { name: 'bash'; input: BashInput } | FileToolCall;

export interface CallRef {
  id: string;
  sessionId: string;
  threadId: string;
  epoch: number;
  /** The thread's calls whose results are not in the log yet. */
  open: string[];
  /** What the thread's shell is saved under. A fork's thread has the name of its parent's. */
  caller?: string;
  /** Set for any thread but the first of the session that the hand was made for. */
  isGuest?: boolean;
  threads?: OpenThreads;
}

/** The threads that a session had open when its log had this length. */
export interface OpenThreads {
  ids: string[];
  logLength: number;
}

/** The files in which a project instructs agents, from its top. */
export const INSTRUCTION_FILES = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md'];

export interface Project {
  folder: string;
  /** Changes when one of those files does, or its list of skills. */
  version: string;
}

export interface Requests {
  /** A spare gets ready for a first command, and until the next `hello` it ends with the channel. */
  hello: { unclaimedMs: number; files: Record<string, string>; env: Record<string, string>; spare?: true };
  /** Answers with the `names` of the processes that commands have left running. */
  jobs: Record<string, never>;
  /** Answers with the `projects` in the workspace and in these folders. */
  projects: { folders: string[] };
  confirm: { root: string | null };
  forget: Record<string, never>;
  execute: CallRef & { tool: ToolCall; env: Record<string, string> };
  cancel: CallRef;
  /** Answers with the next `piece` of what a call has printed, or with none once it has ended. */
  output: Pick<CallRef, 'id' | 'sessionId' | 'threadId'> & { offset: number };
  memoryCompare: { folder: string; hashes: [path: string, sha256: string][] };
  memoryWrite: { folder: string; files: [path: string, text: string][] };
  memoryChanges: { folder: string; callId: string };
  memoryConfirm: { folder: string; number: number; refused: string[] };
}

export const MAX_MEMORY_BYTES = 102_400;

export interface MemoryChange {
  path: string;
  /** The hash that the file had before, if there was one. */
  base: string | null;
  /** Null if it was deleted. */
  content: string | null;
}

/** Some of what has changed in the folder of a memory store. */
export interface MemoryBatch {
  number: number;
  changes: MemoryChange[];
  unfit: [path: string, reason: string][];
  more: boolean;
}

export interface RunnerResult {
  /** Blocks of text, images and documents. */
  content: unknown[];
  isError: boolean;
  /** Set if the shell has lost a folder or variables that later commands may have been written for. */
  shellLost?: true;
  /** Only in a result for a script: what a model would have been told beside the data. */
  remarks?: string[];
}

const SHELL_WORDS =
  /(^|[\s;&|({])((cd|pushd|popd|export|unset|source|declare|typeset|read|eval|set|shopt|umask|activate|workon|nvm|\.)(\s|;|$)|[A-Za-z_]\w*(\+?=|\s*\(\)))/;

/** For a command whose end was not seen. It errs towards yes. */
export function mayChangeShell(command: unknown): boolean {
  return typeof command === 'string' && SHELL_WORDS.test(command);
}

export const INTERRUPTED = 'Tool execution was interrupted before completion. Please retry.';

export interface TextResult extends RunnerResult {
  content: [{ type: 'text'; text: string }];
}

export function scriptResult(text: string, remarks: string[] = []): TextResult {
  return { content: [{ type: 'text', text }], isError: false, remarks };
}

export function textResult(text: string, isError: boolean): TextResult {
  return { content: [{ type: 'text', text: text || '(no output)' }], isError };
}
