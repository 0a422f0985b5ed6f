import { once } from 'node:events';
import { type Query, query } from '@anthropic-ai/claude-agent-sdk';
import { messageOf } from '../../wire/errors.js';
import type { HarnessContext } from '../harness.js';
import { type MessagesGateway, openGateway } from './gateway.js';
import { Jail } from './jail.js';
import { optionsFor } from './options.js';
import { ClaudeCodeRelay, Outdated } from './relay.js';
import { ClaudeCodeTranscript, CUE } from './transcript.js';

/** Runs one process of Claude Code from where the log ends, until it is done or outdated. It does not outlive this call. */
export async function runProcess(context: HarnessContext): Promise<void> {
  context.signal.throwIfAborted();
  const relay = new ClaudeCodeRelay(context);
  const transcript = new ClaudeCodeTranscript(context.session, relay.events, relay.opening);
  const gateway = await openGateway((body) => relay.answer(body));
  const jail = new Jail({ socket: gateway.socket, transcriptId: transcript.id, transcript: transcript.text });
  const over = new AbortController();
  let claude: Query | undefined;
  let ending: string;

  try {
    context.signal.throwIfAborted();
    claude = query({
      prompt: CUE,
      options: {
        ...optionsFor(context, relay, gateway.token),
        resume: transcript.id,
        sessionStore: transcript.store,
        sessionStoreFlush: 'eager',
        spawnClaudeCodeProcess: (options) => jail.start(options),
      },
    });
    const stopped = once(context.signal, 'abort', over).then(() => Promise.reject(context.signal.reason));
    ending = await Promise.race([lastWords(claude, gateway).catch(messageOf), relay.broken, stopped]);
  } catch (error) {
    if (error instanceof Outdated) return;
    throw error;
  } finally {
    over.abort();
    claude?.close();
    await Promise.all([jail.end(), gateway.close(), relay.close()]);
  }
  if (relay.overflow) throw relay.overflow;
  // A process that got somewhere is followed by another, if the turn needs one.
  if (!relay.hasProgressed) throw new Error(`Claude Code stopped. ${jail.complaint ?? ending}`);
}

async function lastWords(claude: Query, gateway: MessagesGateway): Promise<string> {
  for (let next = await claude.next(); !next.done; next = await claude.next()) {
    const message = next.value;
    if (message.type === 'system' && message.subtype === 'init') await gateway.unlink();
    if (message.type === 'result')
      return message.subtype === 'success' ? message.result : message.errors.join(' ');
  }
  return 'It gave no result.';
}
