import { LoaderCircle } from 'lucide-react';
import type { ReactNode } from 'react';
import type { DiagnosedSession, Diagnosis } from '../../src/wire/diagnosis.js';
import type { Attention, SessionResource } from '../../src/wire/sessions.js';
import { cost } from '../format.js';
import { Badge } from '../ui/labels.js';

const ATTENTION_WORDS: Record<Attention, string> = {
  approval: 'Needs approval',
  tool_result: 'Needs a result',
  failed: 'Failed',
  budget: 'At budget',
};

export function Status({
  session: { status, archived_at, diagnosis },
}: {
  session: DiagnosedSession;
}): ReactNode {
  if (status === 'terminated') return <Badge>{archived_at ? 'Archived' : 'Terminated'}</Badge>;
  const { attention, awaited_event_ids } = diagnosis;
  if (attention)
    return <Badge tone={attention === 'failed' ? 'bad' : 'warn'}>{ATTENTION_WORDS[attention]}</Badge>;
  if (awaited_event_ids.length > 0) return <Badge tone="info">With a worker</Badge>;
  if (status === 'rescheduling') return <Badge tone="warn">Retrying</Badge>;
  if (status === 'idle') return <Badge>Idle</Badge>;
  return (
    <Badge tone="info">
      <LoaderCircle className="spin" /> Running
    </Badge>
  );
}

const WAITS: Record<string, (hand: string) => string> = {
  message: () => 'a message',
  answers: () => 'an approval or a tool’s result',
  budget: () => 'a higher budget',
  spend_limit: () => 'a higher monthly limit',
  harness: () => 'a harness',
  step: () => 'the harness’s next step',
  response: () => 'the model',
  retry: () => 'another try at the model',
  room: () => 'room for a sandbox',
  sandbox: (hand) => `a sandbox for ${hand}`,
  worker: (hand) => `a worker for ${hand}`,
  call: (hand) => `a tool call on ${hand}`,
  checkpoint: (hand) => `the files of ${hand} to be saved`,
};

export function whatItAwaits({ waiting_on }: Diagnosis): string {
  return waiting_on ? (WAITS[waiting_on.reason]?.(waiting_on.name ?? '') ?? waiting_on.reason) : '';
}

export function waitOf(diagnosis: Diagnosis): string {
  return diagnosis.waiting_on ? `waiting for ${whatItAwaits(diagnosis)}` : '';
}

/** Empty if its model has no price. */
export function costOf({ usage }: SessionResource): string {
  return usage.list_cost ? cost(Number(usage.list_cost.amount)) : '';
}
