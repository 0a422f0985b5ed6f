import { type Query, query } from '@anthropic-ai/claude-agent-sdk';
import type { HarnessContext } from '../harness.js';
import type { Relay } from '../vendor/relay.js';
import { runVendor, type VendorProcess } from '../vendor/vendor-harness.js';
import type { ClaudeCodeLauncher } from './launcher.js';
import { optionsFor } from './options.js';
import { ClaudeCodeRequests } from './request.js';
import { ClaudeCodeTranscript, CUE, TRANSCRIPT_ID } from './transcript.js';

export function runClaudeCode(context: HarnessContext, launcher: ClaudeCodeLauncher): Promise<void> {
  return runVendor(context, { title: 'Claude Code', replaces: [], start: (relay) => start(relay, launcher) });
}

async function start(relay: Relay, launcher: ClaudeCodeLauncher): Promise<VendorProcess> {
  const transcript = new ClaudeCodeTranscript(relay.context.session, relay.events, relay.opening);
  const requests = new ClaudeCodeRequests(relay);
  return new Promise((started, failed) => {
    const words = lastWords(
      query({
        prompt: CUE,
        options: {
          ...optionsFor(relay, requests),
          resume: TRANSCRIPT_ID,
          extraArgs: { 'await-initialize': null },
          sessionStore: transcript.store,
          sessionStoreFlush: 'eager',
          spawnClaudeCodeProcess(launch) {
            const jail = launcher.launch(launch, transcript.text, (body) => requests.answer(body));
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
