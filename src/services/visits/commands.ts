// A person's shell, command or copy in a sandbox, and the records that it leaves.

import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { anyOf } from '../../base/deadline.js';
import type { Audit, AuditSource } from '../../catalog/audit.js';
import {
  type CommandVisit,
  decodeFrames,
  encodeFrame,
  FRAME,
  type Frame,
} from '../../runner/visit-protocol.js';
import type { NewEvent } from '../../session/events.js';
import type { SessionLog } from '../../session/log/log.js';
import type { Draft } from '../../session/rules/draft.js';
import { ApiError, messageOf } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import type { VisitControl, VisitStart } from '../../wire/visit-requests.js';
import type { VisitNews } from '../../wire/visits.js';
import { downloadCommand, uploadCommand } from './copies.js';
import { Recording } from './recording.js';
import type { HandAddress, Visits } from './visits.js';

const SHELL = ['/bin/bash'];
const MAX_REASON_CHARACTERS = 1000;

/** The client's end of a visit. */
export interface Visitor {
  source: AuditSource & { key_id: string };
  /** Aborts when it has left, or must. */
  signal: AbortSignal;
  /** Its keys or stdin, and what else it asks for. */
  input: AsyncIterable<Buffer | VisitControl>;
  started(visitId: string): void;
  /** Resolves when it is ready for more. */
  show(output: Frame): Promise<unknown>;
}

type Ending = Exclude<VisitNews, { type: 'started' }>;

interface Parts {
  visits: Visits;
  log: SessionLog;
  audit: Audit;
  logger: Logger;
  /** A visit that is sent nothing for this long is taken to be abandoned. */
  abandonedSeconds: number;
}

export class VisitorsCommands {
  constructor(private readonly parts: Parts) {}

  /** Nothing runs before its opening is on record. Resolves once its end is, too. */
  async run(address: HandAddress, start: VisitStart, visitor: Visitor): Promise<Ending> {
    const { log, audit } = this.parts;
    const { workspaceId, sessionId, hand } = address;
    const { source } = visitor;
    const about = { visit_id: newId('visit'), hand };
    const open = (draft: Draft): void => {
      draft.requireOpen();
      draft.append({
        type: 'visit.opened',
        ...about,
        key_id: source.key_id,
        actor: source.actor,
        ...purposeOf(start),
      });
    };
    await audit.visited(source, sessionId, { action: 'visit_opened', ...about });
    await log.commit(sessionId, open, { workspaceId });

    const recording = new Recording(about.visit_id, (records) => this.append(address, records));
    const show: Visitor['show'] = (output) => {
      // The files of a copy are no part of what was shown.
      if (start.type !== 'download' || output.kind === FRAME.stderr) recording.add(output.kind, output.bytes);
      return visitor.show(output);
    };
    const ending = await this.attend(address, start, about.visit_id, { ...visitor, show });
    const outcome = ending.type === 'exited' ? { exit_code: ending.exit_code } : { reason: ending.message };
    const closed: NewEvent = { type: 'visit.closed', visit_id: about.visit_id, hand, ...outcome };
    await this.append(address, [...(await recording.finish()), closed]);
    await audit.visited(source, sessionId, { action: 'visit_closed', ...about });
    return ending;
  }

  private async attend(
    address: HandAddress,
    start: VisitStart,
    id: string,
    visitor: Visitor,
  ): Promise<Ending> {
    const { visits, abandonedSeconds } = this.parts;
    const ended = new AbortController();
    const abandon = (): void =>
      ended.abort(new Error(`It was closed, because it had no input for ${abandonedSeconds} seconds.`));
    let abandonment: NodeJS.Timeout | undefined;
    try {
      return await anyOf([visitor.signal, ended.signal], async (signal) => {
        const stream = await visits.open(address, { request: requestOf(start), presence: 'wakes' }, signal);
        visitor.started(id);
        abandonment = setTimeout(abandon, abandonedSeconds * 1000);
        sendInput(visitor, stream, () => abandonment?.refresh()).catch((error: unknown) =>
          ended.abort(error),
        );
        return relayOutput(stream, visitor);
      });
    } catch (error) {
      const stopped = [visitor.signal, ended.signal].find(({ aborted }) => aborted);
      const message = stopped ? messageOf(stopped.reason) : reasonFor(error);
      return { type: 'error', message: message.slice(0, MAX_REASON_CHARACTERS).toWellFormed() };
    } finally {
      clearTimeout(abandonment);
    }
  }

  /** The log of a session that has been archived or deleted takes no more. */
  private async append({ workspaceId, sessionId }: HandAddress, records: NewEvent[]): Promise<void> {
    const { log, logger } = this.parts;
    const append = (draft: Draft): void => {
      draft.requireOpen();
      for (const record of records) draft.append(record);
    };
    await log.commit(sessionId, append, { workspaceId }).catch((error: unknown) => {
      if (!(error instanceof ApiError))
        logger.error({ session: sessionId, err: error }, 'could not record a visit');
    });
  }
}

function requestOf(start: VisitStart): CommandVisit {
  if (start.type === 'run')
    return { type: 'command', command: start.command ?? SHELL, terminal: start.terminal };
  return {
    type: 'command',
    command: (start.type === 'upload' ? uploadCommand : downloadCommand)(start.path),
  };
}

function purposeOf(
  start: VisitStart,
): Omit<Extract<NewEvent, { type: 'visit.opened' }>, 'type' | 'visit_id' | 'hand' | 'key_id'> {
  if (start.type !== 'run') return { kind: start.type, path: start.path.toWellFormed() };
  const { command = SHELL, terminal } = start;
  return {
    kind: 'run',
    command: command.map((word) => word.toWellFormed()),
    terminal: terminal && { columns: terminal.columns, rows: terminal.rows },
  };
}

async function sendInput({ input }: Visitor, stream: Duplex, onInput: () => void): Promise<void> {
  for await (const each of input) {
    const isBytes = Buffer.isBuffer(each);
    if (isBytes) onInput();
    const frame = isBytes ? encodeFrame(FRAME.stdin, each) : encodeFrame(FRAME.control, JSON.stringify(each));
    await new Promise((written) => stream.write(frame, written));
  }
}

/** The stream ends once the command's changes are saved. */
async function relayOutput(stream: Duplex, { show }: Visitor): Promise<Ending> {
  let code: number | undefined;
  let warning: string | undefined;
  for await (const frame of decodeFrames(stream)) {
    if (frame.kind === FRAME.exit) code = Number(frame.bytes.toString('latin1', 0, 3)) & 0xff;
    else if (frame.kind === FRAME.warning) warning = frame.bytes.toString('utf8', 0, MAX_REASON_CHARACTERS);
    else if (frame.kind === FRAME.stdout || frame.kind === FRAME.stderr) await show(frame);
  }
  if (code === undefined) throw new Error('The command has no exit code.');
  return { type: 'exited', exit_code: code, warning };
}

function reasonFor(error: unknown): string {
  return error instanceof ApiError
    ? error.message
    : 'The sandbox ended, or the way to it was lost. Try again.';
}
