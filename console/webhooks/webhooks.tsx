import { Pause, Play, Plus, RotateCw } from 'lucide-react';
import type { ReactNode } from 'react';
import { WEBHOOK_TYPES } from '../../src/wire/webhook-types.js';
import type { ListedEndpoint, WebhookEndpoint } from '../../src/wire/webhooks.js';
import { api } from '../api/client.js';
import { Delete, Post, Reveal } from '../resources/actions.js';
import { CREATED, nameColumn } from '../resources/cells.js';
import { Edit, type Editor } from '../resources/editing.js';
import { Choices, Input } from '../resources/fields.js';
import { LIVE_MS, type Listing, useResource, WEBHOOKS } from '../resources/kinds.js';
import { DetailPage, ListPage } from '../resources/pages.js';
import { Code } from '../ui/code.js';
import { textOf } from '../ui/form.js';
import { Badge } from '../ui/labels.js';
import { Deliveries } from './deliveries.js';

const USUAL = ['session.status_idled', 'session.requires_action'];

const editor: Editor<WebhookEndpoint> = {
  isWide: true,
  Fields({ value }) {
    const chosen = value?.event_types ?? USUAL;
    const options = Object.fromEntries([...chosen, ...WEBHOOK_TYPES].map((type) => [type, type]));
    return (
      <>
        <Input
          label="URL"
          name="url"
          type="url"
          placeholder="https://example.com/hook"
          value={value?.url}
          required
        />
        <Input label="Description" name="description" value={value?.description} />
        <Choices label="Events" name="events" options={options} chosen={chosen} />
      </>
    );
  },
  paramsOf: (form) => ({
    url: textOf(form, 'url'),
    description: textOf(form, 'description') || null,
    event_types: form.getAll('events'),
  }),
};

async function newSecret(path: string, body?: object): Promise<ReactNode> {
  const { secret } = await api.post<{ secret: string }>(path, { body });
  return (
    <>
      <Code text={secret} />
      <p>Your handler checks each delivery with it:</p>
      <Code text="const event = client.beta.webhooks.unwrap(body, { headers, key: secret });" language="ts" />
    </>
  );
}

/** All rows share one request, since a workspace's endpoints fit in a page. */
function Status({ endpoint: { id, status } }: { endpoint: WebhookEndpoint }): ReactNode {
  const { data } = useResource<Listing<ListedEndpoint>>(`${WEBHOOKS.path}?limit=100`, LIVE_MS);
  if (status === 'disabled') return <Badge tone="warn">Disabled</Badge>;
  return data?.data.find((each) => each.id === id)?.is_failing ? (
    <Badge tone="bad">Failing</Badge>
  ) : (
    <Badge tone="good">Enabled</Badge>
  );
}

function statusOf(endpoint: WebhookEndpoint): ReactNode {
  return <Status endpoint={endpoint} />;
}

export function Webhooks(): ReactNode {
  return (
    <ListPage<WebhookEndpoint>
      kind={WEBHOOKS}
      description="Signed calls to your own servers when something happens here."
      archived={false}
      create={
        <Reveal
          label="New endpoint"
          title="New endpoint"
          submit="Create"
          kind="primary"
          icon={Plus}
          isWide
          reveal={(form) => newSecret(WEBHOOKS.path, editor.paramsOf(form))}
        >
          <editor.Fields />
        </Reveal>
      }
      columns={[
        nameColumn(WEBHOOKS, 'URL'),
        { name: 'Status', cell: statusOf },
        { name: 'Events', is: ['numeric', 'optional'], cell: ({ event_types }) => event_types.length },
        CREATED,
      ]}
    >
      Add an endpoint to be told when a session finishes or needs an answer.
    </ListPage>
  );
}

export function WebhookPage(): ReactNode {
  return (
    <DetailPage<WebhookEndpoint>
      kind={WEBHOOKS}
      badges={statusOf}
      facts={({ event_types }) => ({ Events: event_types.join(', ') })}
      actions={(endpoint, path) => (
        <>
          <Edit title="Edit the endpoint" path={path} value={endpoint} editor={editor} />
          {endpoint.status === 'enabled' ? (
            <Post label="Disable" icon={Pause} path={path} body={{ status: 'disabled' }} />
          ) : (
            <Post label="Enable" icon={Play} path={path} body={{ status: 'enabled' }} />
          )}
          <Reveal
            label="Rotate the secret"
            title="Rotate the secret?"
            submit="Rotate"
            icon={RotateCw}
            isDangerous
            reveal={() => newSecret(`${path}/rotate_secret`)}
          >
            <p>
              The new secret signs every attempt from now on. Your handler will refuse them until it has that
              secret.
            </p>
          </Reveal>
          <Delete path={path} name="this endpoint" leaveTo={WEBHOOKS.page}>
            Its history is erased, and what is pending is never sent.
          </Delete>
        </>
      )}
    >
      {(_, path) => <Deliveries path={`${path}/deliveries`} />}
    </DetailPage>
  );
}
