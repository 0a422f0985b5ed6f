// A diagnosis, in words.

import type { Diagnosis } from '../../wire/diagnosis.js';
import type { Attention, SessionResource } from '../../wire/sessions.js';
import { describeReached } from '../../wire/spend-limits.js';
import { safeLine } from '../safe-text.js';

const ATTENTION_WORDS: Record<Attention, string> = {
  approval: 'needs approval',
  tool_result: 'needs a result',
  failed: 'failed',
  budget: 'at budget',
};

/** Its status, unless there is something more telling to say. */
export function describeStatus(
  { archived_at, status }: SessionResource,
  attention: Attention | null,
): string {
  if (archived_at) return 'archived';
  return attention ? ATTENTION_WORDS[attention] : status;
}

interface Words {
  /** Completes "It waits for". */
  what: string;
  advice?: string;
}

export function describeWait({
  waiting_on: wait,
  session_id: id,
  spend_limit,
}: Diagnosis): Words | undefined {
  if (!wait) return undefined;
  const on = wait.name === undefined || wait.name === 'main' ? '' : ` on ${wait.name}`;
  const known: Record<string, Words> = {
    message: { what: 'a message', advice: `Send one with \`cuttle chat ${id}\`.` },
    answers: {
      what: 'an answer to a call',
      advice: `Answer in the console, or with \`cuttle chat ${id}\`.`,
    },
    budget: {
      what: 'a larger budget',
      advice: `Raise it with \`cuttle chat ${id} --budget DOLLARS\`, or remove it with \`sessions.update\`.`,
    },
    spend_limit: {
      what: 'a higher monthly limit',
      advice: spend_limit && safeLine(describeReached(spend_limit)),
    },
    harness: {
      what: 'a harness',
      advice: 'If this lasts, run `cuttle doctor`. A cluster needs a node with the role harness.',
    },
    step: { what: "the harness's next step" },
    response: { what: 'the model' },
    retry: {
      what: 'a retry of the model',
      advice: 'It tries again by itself. `cuttle doctor` checks the key and the address.',
    },
    call: { what: `a tool call${on}`, advice: `Watch it with \`cuttle sessions tail ${id}\`.` },
    room: {
      what: `room for a sandbox${on}`,
      advice:
        'It goes on when another sandbox ends. sandboxes.max_live in the config file sets how many there are.',
    },
    sandbox: { what: `a new sandbox${on}`, advice: 'If this lasts, run `cuttle doctor`.' },
    worker: { what: `a worker${on}`, advice: 'Start one for its environment with `cuttle worker`.' },
    checkpoint: { what: `its files to be saved${on}` },
  };
  return known[wait.reason] ?? { what: `${wait.part} ${wait.reason}${on}` };
}
