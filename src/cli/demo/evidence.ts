// What the demo claims, each worked out from what was recorded.

import type { LoggedEvent } from '../../session/events.js';
import { shownText } from '../client/transcript.js';
import { STEPS } from './shop.js';

export interface Evidence {
  log: LoggedEvent[];
  /** The ids of the events that the client's stream gave, and of those that the server lists. */
  streamed: string[];
  listed: string[];
  shopRequests: string[];
  receipt: string;
  /** The length of the log when the server was killed. */
  lengthAtKill: number;
}

export interface Finding {
  holds: boolean;
  claim: string;
  seen: string;
}

export function findingsFrom({
  log,
  streamed,
  listed,
  shopRequests,
  receipt,
  lengthAtKill,
}: Evidence): Finding[] {
  const calls = log.filter((event) => event.type === 'agent.tool_use');
  const starts = log.filter((event) => event.type === 'call.started');
  const results = log.filter((event) => event.type === 'agent.tool_result');
  const [, charge, ship] = calls.map(({ id }) => ({
    start: starts.find(({ call_id }) => call_id === id),
    result: results.find(({ tool_use_id }) => tool_use_id === id),
  }));
  const [began, ended] = [charge?.start?.position ?? Number.NaN, charge?.result?.position ?? Number.NaN];
  const sandboxes = new Set(starts.map(({ generation }) => generation)).size;
  const lines = receipt.split('\n').filter(Boolean);
  const stop = log.findLast((event) => event.type === 'session.status_idle')?.stop_reason.type;
  const tally = STEPS.map((step) => `${step} ×${shopRequests.filter((asked) => asked === step).length}`);

  return [
    {
      claim: 'Nothing ran twice',
      holds: shopRequests.join() === STEPS.join() && starts.length === STEPS.length,
      seen: `the shop counted ${tally.join(', ')}`,
    },
    {
      claim: 'A command outlived its server',
      holds:
        began < lengthAtKill &&
        ended >= lengthAtKill &&
        shownText(charge?.result?.content).includes('charge: done'),
      seen: `in the log, one server started "charge" at ${began}, and another has its result at ${ended}`,
    },
    {
      claim: 'The model was told of the lost sandbox',
      holds: ship?.result?.is_error === true && /unknown/.test(shownText(ship.result.content)),
      seen: `in the log, "ship" has ${ship?.result?.is_error ? 'an error' : 'no error'} at ${ship?.result?.position}`,
    },
    {
      claim: 'The files outlived their sandbox',
      holds: sandboxes > 1 && lines.join() === 'reserve,charge,receipt',
      seen: `receipt.txt, from sandbox ${sandboxes}, reads: ${lines.join(', ')}`,
    },
    {
      claim: 'The task finished, and this client missed nothing',
      holds: stop === 'end_turn' && streamed.join() === listed.join(),
      seen: `${streamed.length} events streamed, of ${listed.length} listed, ending in ${stop}`,
    },
  ];
}
