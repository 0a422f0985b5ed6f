import { ScrollText, Send } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { DeliveryAttempt, WebhookDelivery } from '../../src/wire/webhooks.js';
import { Look, Post } from '../resources/actions.js';
import { actionsColumn, CREATED, listed, words } from '../resources/cells.js';
import { LIVE_MS, paged } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Json } from '../ui/code.js';
import { Badge, Id, Time } from '../ui/labels.js';
import { Facts, Section } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';

const TONES = { pending: 'warn', succeeded: 'good', failed: 'bad' } as const;
const FILTERS = { failing: 'Failing or failed', pending: 'Pending', succeeded: 'Succeeded' };

function statusOf({ status, attempts }: WebhookDelivery): ReactNode {
  if (status === 'pending' && attempts.length > 0) return <Badge tone="bad">Failing</Badge>;
  return <Badge tone={TONES[status]}>{words(status)}</Badge>;
}

function attemptOf({ at, status_code, error }: DeliveryAttempt): string {
  return `${new Date(at).toLocaleString()}: ${error ?? `HTTP ${status_code}`}`;
}

function Details({ delivery }: { delivery: WebhookDelivery }): ReactNode {
  const { id, attempts, next_attempt_at, event } = delivery;
  return (
    <>
      <Facts
        facts={{
          Id: <Id id={id} />,
          Status: statusOf(delivery),
          Attempts: listed(attempts.map(attemptOf)) || 'None yet',
          'Next attempt': next_attempt_at && <Time at={next_attempt_at} />,
        }}
      />
      <Json value={event} />
    </>
  );
}

const COLUMNS: Column<WebhookDelivery>[] = [
  { name: 'Event', is: ['grows'], cell: ({ event }) => <code>{event.data.type}</code> },
  { name: 'Status', cell: statusOf },
  { name: 'Last answer', is: ['optional'], cell: ({ attempts }) => attempts.at(-1)?.status_code ?? 'None' },
  { name: 'Attempts', is: ['numeric', 'optional'], cell: ({ attempts }) => attempts.length },
  CREATED,
];

export function Deliveries({ path }: { path: string }): ReactNode {
  const [status, setStatus] = useState('');
  const filter = (
    <select aria-label="Status" value={status} onChange={({ target }) => setStatus(target.value)}>
      <option value="">Any status</option>
      {Object.entries(FILTERS).map(([each, name]) => (
        <option key={each} value={each}>
          {name}
        </option>
      ))}
    </select>
  );
  const actions = actionsColumn((delivery: WebhookDelivery) => (
    <>
      <Look label="Details" icon={ScrollText} title={delivery.event.data.type}>
        <Details delivery={delivery} />
      </Look>
      <Post label="Redeliver" kind="quiet" icon={Send} path={`${path}/${delivery.id}/redeliver`} />
    </>
  ));
  return (
    <Section title="Deliveries" actions={filter}>
      <PagedTable
        {...paged<WebhookDelivery>(path, { status: status || undefined })}
        everyMs={LIVE_MS}
        label="Deliveries"
        columns={[...COLUMNS, actions]}
        empty={
          <None>
            {status
              ? `No ${status} deliveries.`
              : 'Nothing has been sent. Each of its events will show here, with its attempts.'}
          </None>
        }
      />
    </Section>
  );
}
