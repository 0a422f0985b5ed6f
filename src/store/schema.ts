import type { Generated } from 'kysely';
import type { KeyRole } from '../wire/access.js';
import type { Attention } from '../wire/sessions.js';
import type { Timestamp } from '../wire/time.js';

/** JSON kept as text, because PostgreSQL's jsonb refuses NUL. */
type Json = string;

/** Reads back what this program stored. Nothing from outside is read this way. */
export function fromJson<Value>(text: Json): Value {
  return JSON.parse(text);
}

interface Owned {
  workspace_id: string;
}

/** What every resource of the API has, so that tenancy, paging and archiving are written once. */
export interface ResourceRow extends Owned {
  id: string;
  created_at: Timestamp;
  archived_at: Timestamp | null;
  body: Json;
}

export interface EvalRunRow extends ResourceRow {
  eval_id: string;
  case_name: string;
  variant_name: string;
  status: 'waiting' | 'running' | 'judging' | 'passed' | 'failed' | 'unjudged';
  version: number;
}

/** A starting point is owned by its eval or saved case, a run's session by its eval, and a copy by the run that it judges. */
export interface EvalSessionRow extends Owned {
  session_id: string;
  owner_id: string;
  role: 'start' | 'run' | 'copy';
}

/** `account` is a hash of their issuer and subject. */
export type PersonRow = Omit<ResourceRow, 'workspace_id'> & { account: string };

/** Why a session's listing is behind: it has changed, or it was stored before there were listings. */
export type IndexDue = 'changed' | 'old';

export interface SessionRow extends ResourceRow {
  agent_id: string;
  agent_version: number;
  deployment_id: string | null;
  trial_of: string | null;
  epoch: number;
  /** In a cluster, the node that may run it; and its place in the queue, while it has work and no such node. */
  holder: string | null;
  waiting_since: Timestamp | null;
  /** The first position that this session wrote itself. Those before it are in `log_prefixes`. */
  tail_start: number;
  length: number;
  /** The fold of the log, committed with the events that it covers. */
  state: Json;
  status: string;
  /** How many rows of `inbox` are this session's, and the number that the next one takes. */
  inbox_size: number;
  inbox_next: number;
  /** The latest send, to know a retry of it; and the id of the last one that is known to have been answered. */
  last_send: Json | null;
  answered_send: string | null;
  attention: Attention | null;
  index_due: IndexDue | null;
  /** When the lifetime of one of its open workflow runs is first over. */
  workflow_deadline: Timestamp | null;
  spend_limit: Json | null;
  /** Set while that is reached: when to look at it again. */
  limit_due: Timestamp | null;
}

/** What a search walks. It is written some time after its session, and erased just after it. */
interface SessionListingRow extends Owned {
  /** What SQLite's index of words knows the session by. PostgreSQL has no use for it. */
  number: number | null;
  session_id: string;
  agent_id: string;
  created_at: Timestamp;
  updated_at: Timestamp;
  /** How many events of the log have their words in `session_words`. */
  indexed_length: number;
  /** What retention counts from. */
  active_at: Timestamp;
  /** Of those of the indexed events that the session wrote itself; and of these with its checkpoints. */
  log_bytes: number;
  bytes: number;
}

interface EventRow extends Owned {
  /** The id of the session that wrote the event, which may be gone while a fork still reads it. */
  segment_id: string;
  position: number;
  id: string;
  type: string;
  thread_id: string;
  cross_posted: Generated<number>;
  processed_at: Timestamp;
  size: number;
  /** The little of it that a timeline needs. It comes before the long columns, so that SQLite reads none of those. */
  outline: Json | null;
  /** What it says, folded for searching. */
  text: string | null;
  body: Json;
  /** Its body without the bytes of images and PDFs, if it has any. Format 1 did not keep this. */
  light: Json | null;
}

/** A session's claim on part of another's segment. These rows are the segment's reference count. */
interface LogPrefixRow extends Owned {
  session_id: string;
  segment_id: string;
  from_position: number;
  to_position: number;
}

export interface HandRow extends Owned {
  id: string;
  created_at: Timestamp;
  /** The session that it was made for, which may be gone. */
  made_for: string;
  recipe: Json;
  /** Rises with each sandbox, so that a call knows whether the one that it started in is still there. */
  generation: number;
  sandbox_id: string | null;
  /** The last generation whose sandbox was checkpointed just before its end, and so lost no file. */
  saved_generation: number | null;
  /** Why its last sandbox ended. */
  ending: string | null;
  /** In a cluster, the node whose hand it is, for as long as that node's lease runs. */
  node: string | null;
  /** What went wrong in setting up this generation. */
  problems: Json | null;
}

/** A `cuttle worker` that has joined an environment. It chooses its own id. */
interface WorkerRow extends Owned {
  environment_id: string;
  id: string;
  joined_at: Timestamp;
  name: Json;
  /** Set if it serves an MCP server. */
  tools: Json | null;
  instructions: Json | null;
}

/** The worker that a hand's calls go to. */
export interface WorkerHandRow extends Owned {
  hand_id: string;
  environment_id: string;
  /** Cleared when that worker is removed. */
  worker_id: string | null;
  /** The last generation on an earlier worker, and the latest. */
  base: number;
  generation: number;
  /** What was lost when this generation began. */
  notice: string | null;
}

export interface CheckpointRow extends Owned {
  id: string;
  /** The hand may be gone, while a fork's has a claim. */
  hand_id: string;
  created_at: Timestamp;
  /** When the hand's next checkpoint was taken. Expiry counts from then. */
  replaced_at: Timestamp | null;
  root: string | null;
  /** How much it added to the store. */
  kilobytes: number;
  calls: Json;
}

export interface ObjectRow extends Owned {
  hash: string;
  pack: string;
  start: number;
  length: number;
}

export interface ContentRow extends Owned {
  id: string;
  /** Of the pieces that are written so far. The hash is empty until the last is. */
  size: number;
  sha256: string;
  /** Until then it is kept, though nothing holds it. */
  spared_until: Timestamp;
}

/** Its bytes are content, or, for a session's output, chunks of a checkpoint. An output that is deleted is only archived. */
export interface FileRow extends ResourceRow {
  /** The session that it is erased with. */
  scope_id: string | null;
  /** Both are cleared once the bytes have been let go of. */
  expires_at: Timestamp | null;
  content_id: string | null;
  /** A digest of an output's path and bytes. */
  output: string | null;
  chunks: Json | null;
}

interface WorkspaceRow {
  id: string;
  name: Json;
  created_at: Timestamp;
  archived_at: Timestamp | null;
  /** How often checkpoints have been deleted since the last collection of its objects, and how many there have been. */
  garbage: Generated<number>;
  collections: Generated<number>;
}

/** The answer to a request that had an Idempotency-Key. */
interface ReceiptRow extends Owned {
  key: string;
  fingerprint: string;
  created_at: Timestamp;
  /** Set if the answer is to be erased with a session. */
  session_id: string | null;
  /** An answer may hold a new key. */
  sealed: string;
}

export interface WorkRow extends Owned {
  id: string;
  session_id: string;
  environment_id: string;
  created_at: Timestamp;
  /** 1 until it has stopped. A session has at most one such. */
  live: number;
  /** When a poll was last given it, with which key, and the token that went with it. */
  offered_at: Timestamp | null;
  key_id: string | null;
  token_hash: string | null;
  /** Set once a worker has taken it. */
  expires_at: Timestamp | null;
  ttl_seconds: number | null;
  body: Json;
}

export interface DeliveryRow extends Owned {
  id: string;
  endpoint_id: string;
  created_at: Timestamp;
  /** `sending` during an attempt. Clients see that as `pending`. */
  status: 'pending' | 'sending' | 'succeeded' | 'failed';
  /** When it is next to be tried. During an attempt, that is when another node may take it over. */
  due_at: Timestamp | null;
  attempts: Json;
  event: Json;
}

export interface SkillRow extends ResourceRow {
  /** Every workspace sees one of Anthropic's ids. */
  source: 'custom' | 'anthropic';
}

/** A version of a skill that a self-hosted hand has, and that its workers may therefore download. */
interface WorkerSkillRow extends Owned {
  hand_id: string;
  environment_id: string;
  skill_id: string;
  version_id: string;
  content_id: string;
  body: Json;
}

export interface MemoryRow extends Owned {
  id: string;
  store_id: string;
  /** The current one, which holds the text. */
  version_id: string;
  path: string;
  sha256: string;
  size: number;
  created_at: Timestamp;
  updated_at: Timestamp;
}

export interface MemoryVersionRow extends Owned {
  id: string;
  store_id: string;
  memory_id: string;
  created_at: Timestamp;
  operation: 'created' | 'modified' | 'deleted';
  /** One of these two wrote it. */
  session_id: string | null;
  api_key_id: string | null;
  /** When it was redacted and by whom. That clears the rest. */
  redaction: Json | null;
  path: string | null;
  sha256: string | null;
  size: number | null;
  content: Json | null;
}

/** A batch of a sandbox's changes that a store has taken. It is kept until its call has a result. */
interface MemorySaveRow extends Owned {
  hand_id: string;
  store_id: string;
  generation: number;
  number: number;
  thread_id: string;
  call_id: string;
  outcome: Json;
}

export interface UsageCounts {
  input_tokens: number;
  output_tokens: number;
  cache_read_input_tokens: number;
  cache_creation_input_tokens: number;
  web_search_requests: number;
  /** Those of models that had no price. */
  unpriced_tokens: number;
  /** In millionths of a US cent, at the prices of that time. */
  microcents: number;
}

/** A part of one day's sum for one model, agent, payer and deployment. */
export interface UsageRow extends Owned, UsageCounts {
  day: string;
  /** A digest of the columns from `model` to `deployment_id`. */
  bucket: string;
  slot: string;
  model: Json;
  agent_id: string | null;
  agent_name: Json;
  actor_id: string | null;
  actor_name: Json;
  /** With a space between each two. */
  key_ids: string;
  deployment_id: string | null;
}

export interface SpendLimitRow extends Owned {
  /** See `limitIdOf`. */
  id: string;
  name: Json;
  cents: number;
}

/** A part of what has been spent against a limit in one month. */
export interface LimitSpendRow extends Owned {
  limit_id: string;
  month: string;
  slot: string;
  microcents: number;
}

export interface NodeRow {
  id: string;
  address: string;
  roles: Json;
  public_key: string;
  draining: number;
  room: number;
  /** In milliseconds, by the database's clock. */
  expires_at: number;
}

export interface Schema {
  work_items: WorkRow;
  work_pollers: { worker: string; environment_id: string; seen_at: Timestamp };
  checkpoints: CheckpointRow;
  /** A hand's claim on the checkpoints that an ancestor took up to some time. */
  checkpoint_claims: Owned & { hand_id: string; owner_id: string; until: Timestamp };
  /** `round` is the workspace's count of collections when the object was last counted on, and `first_round` when it was stored. */
  objects: ObjectRow & { round: Generated<number>; first_round: Generated<number> };
  object_holds: Owned & { id: string; round: number; expires_at: Timestamp };
  /** No row of `objects` may come to name one of these. */
  erased_packs: { pack: string; erased_at: Timestamp };
  files: FileRow;
  /** The checkpoints whose outputs are a session's rows of `files`. */
  listed_outputs: Owned & { session_id: string; roots: Json };
  /** `checked_at` is when its bytes were last found sound. It is empty if they have been found damaged since. */
  contents: ContentRow & { checked_at: Generated<Timestamp> };
  content_holds: Owned & { content_id: string; owner_id: string };
  receipts: ReceiptRow;
  webhook_endpoints: ResourceRow;
  webhook_deliveries: DeliveryRow;
  api_keys: ResourceRow & {
    hash: string | null;
    environment_id: string | null;
    owner_id: string | null;
    last_used_at: Timestamp | null;
  };
  people: PersonRow;
  memberships: Owned & { person_id: string; role: KeyRole };
  sign_ins: Owned & { hash: string; key_id: string; expires_at: Timestamp };
  audit_records: ResourceRow & {
    actor_id: string;
    action: string;
    resource_id: string | null;
    session_id: string | null;
  };
  authorships: Owned & { resource_id: string; created_by: Json | null; updated_by: Json | null };
  memory_stores: ResourceRow;
  memories: MemoryRow;
  memory_versions: MemoryVersionRow;
  session_memory_stores: Owned & {
    session_id: string;
    store_id: string;
    access: string;
    session_created_at: Timestamp;
  };
  /** The version of a memory that a thread last read or wrote on a hand. */
  memory_readings: Owned & { hand_id: string; reader: string; memory_id: string; version_id: string };
  memory_saves: MemorySaveRow;
  /** `store_id` is its input. `live` is 1 while the server has anything left to do for it. */
  dreams: ResourceRow & { store_id: string; status: string; live: number };
  /** `live` is 1 while the server may have sessions or rows of it to erase. */
  evals: ResourceRow & { live: number };
  /** The cases and the variants of an eval. */
  eval_parts: Owned & { eval_id: string; kind: string; position: number; name: string; body: Json };
  eval_runs: EvalRunRow;
  eval_sessions: EvalSessionRow;
  eval_cases: ResourceRow;
  usage: UsageRow;
  spend_limits: SpendLimitRow;
  limit_spend: LimitSpendRow;
  vaults: ResourceRow;
  credentials: ResourceRow & { vault_id: string | null; refreshing_until: Timestamp | null };
  secrets: Owned & { id: string; owner_id: string; sealed: string };
  nodes: NodeRow;
  /** What all nodes share, and a node with no master key may know. */
  cluster_values: { name: string; value: string };
  /** One row, written to see that writes work. */
  probes: { id: number; seen_at: Timestamp };
  workspaces: WorkspaceRow;
  agents: ResourceRow;
  agent_versions: ResourceRow & { agent_id: string; version: number };
  environments: ResourceRow;
  deployments: ResourceRow & { agent_id: string; status: string; next_run_at: Timestamp | null };
  deployment_runs: Omit<ResourceRow, 'archived_at'> & {
    deployment_id: string;
    trigger_type: string;
    scheduled_at: Timestamp | null;
    failed: number;
  };
  skills: SkillRow;
  skill_versions: ResourceRow & { skill_id: string; content_id: string };
  worker_skills: WorkerSkillRow;
  sessions: SessionRow;
  session_listings: SessionListingRow;
  /** `words` has a space between each two. A row is never updated. */
  session_words: Owned & { session_id: string; part: number; words: string };
  events: EventRow;
  /** The fold of a log, up to and including one event. It is erased with that event. */
  snapshots: Owned & { segment_id: string; position: number; state: Json };
  /** A definition that a session had while its log was no longer than `to_position`. */
  past_definitions: Owned & { session_id: string; to_position: number; body: Json };
  log_prefixes: LogPrefixRow;
  inbox: Owned & {
    session_id: string;
    number: number;
    thread_id: string;
    event_id: string | null;
    body: Json;
  };
  /** A segment that a deleted session let go of, until the events of it that no log reads are erased. */
  erasures: Owned & { session_id: string; segment_id: string };
  hands: HandRow;
  workers: WorkerRow;
  worker_hands: WorkerHandRow;
  /** A call that was interrupted while its worker was away. */
  worker_cancels: Owned & { hand_id: string; call_id: string; body: Json };
  session_hands: Owned & { session_id: string; name: string; hand_id: string };
}
