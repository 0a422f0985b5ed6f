import { type Query, query } from '@anthropic-ai/claude-agent-sdk';
import { WORKSPACE } from '../../runner/protocol.js';
import type { HarnessContext } from '../harness.js';
import { openGateway } from '../jail/gateway.js';
import type { Jails } from '../jail/jails.js';
import { messagesRoute } from '../jail/messages-route.js';
import type { Relay } from '../vendor/relay.js';
import { runVendor, type VendorProcess } from '../vendor/vendor-harness.js';
import { CONFIG, optionsFor } from './options.js';
import { ClaudeCodeRequests } from './request.js';
import { ClaudeCodeTranscript, CUE } from './transcript.js';

/** Where Claude Code looks for the transcripts of a working folder. */
const TRANSCRIPTS = `${CONFIG}/projects/${WORKSPACE.replaceAll('/', '-')}`;

export function runClaudeCode(context: HarnessContext, jails: Jails): Promise<void> {
  return runVendor(context, { title: 'Claude Code', replaces: [], start: (relay) => start(relay, jails) });
}

async function start(relay: Relay, jails: Jails): Promise<VendorProcess> {
  const transcript = new ClaudeCodeTranscript(relay.context.session, relay.events, relay.opening);
  const requests = new ClaudeCodeRequests(relay);
  const files = { [`${TRANSCRIPTS}/${transcript.id}.jsonl`]: transcript.text };
  return new Promise((started, failed) => {
    const words = lastWords(
      query({
        prompt: CUE,
        options: {
          ...optionsFor(relay, requests),
          resume: transcript.id,
          sessionStore: transcript.store,
          sessionStoreFlush: 'eager',
          spawnClaudeCodeProcess({ command, args, env }) {
            const jail = jails.start({ command: [command, ...args], shown: [command], files, env });
            openGateway(
              jail,
              messagesRoute((body) => requests.answer(body)),
            );
            queueMicrotask(() => started({ jail, lastWords: words }));
            return jail.process;
          },
        },
      }),
    );
    words.catch(failed);
  });
}

async function lastWords(claude: Query): Promise<string> {
  for await (const message of claude)
    if (message.type === 'result')
      return message.subtype === 'success' ? message.result : message.errors.join(' ');
  return 'It gave no result.';
}
