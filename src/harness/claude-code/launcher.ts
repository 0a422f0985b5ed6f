// Claude Code starts before it is known which session it will serve. It then waits for the SDK's first message, and
// only after that reads its transcript. So the transcript goes down the same pipe, ahead of that message.

import { dirname } from 'node:path';
import type { SpawnOptions } from '@anthropic-ai/claude-agent-sdk';
import { LRUCache } from 'lru-cache';
import type { ModelRequest } from '../../model/model.js';
import { WORKSPACE } from '../../runner/protocol.js';
import { type GatewayAnswer, openGateway } from '../jail/gateway.js';
import type { Jail } from '../jail/jail.js';
import type { Jails } from '../jail/jails.js';
import { KeptReady } from '../jail/kept-ready.js';
import { messagesRoute } from '../jail/messages-route.js';
import { CONFIG } from './options.js';
import { TRANSCRIPT_ID } from './transcript.js';

type Answer = (body: ModelRequest) => Promise<GatewayAnswer>;
type Launch = Pick<SpawnOptions, 'command' | 'args' | 'env'>;

interface Started {
  jail: Jail;
  /** Set once it has a session. */
  answer?: Answer;
}

/** Where Claude Code looks for it. */
const TRANSCRIPT = `${CONFIG}/projects/${WORKSPACE.replaceAll('/', '-')}/${TRANSCRIPT_ID}.jsonl`;

/** The input is a line with the transcript's size, the transcript, and then Claude Code's own. */
const WITH_TRANSCRIPT = `
  mkdir -p ${dirname(TRANSCRIPT)} && mkfifo /tmp/input && exec 3<&0 || exit
  { read -r size && dd bs=1M count="$size" iflag=count_bytes,fullblock status=none of=${TRANSCRIPT} && exec cat; } <&3 >/tmp/input &
  exec "$0" "$@" </tmp/input 3<&-`;

/** A process is told its model and that model's window as it starts, so one is kept for each of the latest models. */
const KEPT_MODELS = 3;

export class ClaudeCodeLauncher {
  private readonly kept = new LRUCache<string, KeptReady<Started>>({
    max: KEPT_MODELS,
    dispose: (ready) => void ready.close(),
  });

  constructor(private readonly jails: Jails) {}

  /** A process that goes on from this transcript, and has its requests answered so. */
  launch({ command, args, env }: Launch, transcript: string, answer: Answer): Jail {
    const key = JSON.stringify([command, args, env]);
    const ready = this.kept.get(key) ?? keptReady(this.jails, { command, args, env });
    this.kept.set(key, ready);
    const started = ready.take();
    started.answer = async (body) => {
      const answered = await answer(body);
      setImmediate(() => ready.refill());
      return answered;
    };
    started.jail.process.stdin.write(`${Buffer.byteLength(transcript)}\n${transcript}`);
    return started.jail;
  }

  close(): void {
    this.kept.clear();
  }
}

/** It is made apart from any run, so that it holds nothing of one in memory. */
function keptReady(jails: Jails, { command, args, env }: Launch): KeptReady<Started> {
  return new KeptReady(() => {
    const started: Started = {
      jail: jails.start({
        command: ['/bin/sh', '-c', WITH_TRANSCRIPT, command, ...args],
        shown: [command],
        env,
      }),
    };
    openGateway(
      started.jail,
      messagesRoute(
        (body) => started.answer?.(body) ?? Promise.reject(new Error('There is no session yet.')),
      ),
    );
    return started;
  });
}
