import { useMutation } from '@tanstack/react-query';
import { Link, useNavigate } from '@tanstack/react-router';
import { Download, PackageOpen } from 'lucide-react';
import type { ReactNode } from 'react';
import { DREAM_KEY } from '../../src/wire/dream-facts.js';
import type { SessionResource } from '../../src/wire/sessions.js';
import { api, download } from '../api/client.js';
import { CreatedBy } from '../audit/authorship.js';
import { bytes, cost, duration } from '../format.js';
import { AlsoForAdmins } from '../resources/privacy.js';
import { describeTokens, sessionTokens } from '../tokens.js';
import { Button, IconButton } from '../ui/button.js';
import { Json } from '../ui/code.js';
import { Action } from '../ui/dialog.js';
import { Field, textOf } from '../ui/form.js';
import { Id, Time } from '../ui/labels.js';
import { Facts, Section } from '../ui/page.js';
import { Empty, Problem } from '../ui/states.js';
import { PagedTable } from '../ui/table.js';
import { AgentLink } from './agent-link.js';
import { Hands } from './hands.js';

const { sessions, files } = api.beta;

export function Details({ session }: { session: SessionResource }): ReactNode {
  const { id, agent, budget } = session;
  const navigate = useNavigate();
  const save = useMutation({ mutationFn: ([path, name]: [string, string]) => download(path, name) });
  const actions = (
    <>
      <Button
        icon={Download}
        disabled={save.isPending}
        onClick={() => save.mutate([`/v1/sessions/${id}/export`, `${id}.tar.gz`])}
      >
        Export
      </Button>
      {!session.archived_at && (
        <>
          <Action
            label="Rename"
            title="Rename this session"
            onSubmit={(form) => sessions.update(id, { title: textOf(form, 'title') || null })}
          >
            <Field label="Title">
              <input name="title" defaultValue={session.title ?? ''} />
            </Field>
          </Action>
          <AlsoForAdmins>
            {' '}
            <Action label="Archive" title="Archive this session?" onSubmit={() => sessions.archive(id)}>
              <p>It can still be read and forked, but takes no more messages. This cannot be undone.</p>
            </Action>
          </AlsoForAdmins>
        </>
      )}
      <AlsoForAdmins>
        {' '}
        <Action
          label="Delete"
          kind="danger"
          isDangerous
          title="Delete this session?"
          onSubmit={() => sessions.delete(id).then(() => navigate({ to: '/sessions' }))}
        >
          <p>Its log and its files are erased for good. Forks of it keep what they share.</p>
        </Action>
      </AlsoForAdmins>
    </>
  );
  return (
    <div className="page">
      <Section title="About" actions={actions}>
        <Problem error={save.error} />
        <Facts
          facts={{
            Id: <Id id={id} />,
            Agent: (
              <AgentLink session={session}>
                {agent.name}, version {agent.version}
              </AgentLink>
            ),
            Environment: !(DREAM_KEY in session.metadata) && (
              <Link to="/environments/$id" params={{ id: session.environment_id }}>
                {session.environment_id}
              </Link>
            ),
            Created: (
              <span>
                <Time at={session.created_at} />
                <CreatedBy id={id} />
              </span>
            ),
            'Time at work': duration((session.stats.active_seconds ?? 0) * 1000),
            Tokens: describeTokens(sessionTokens(session)),
            Budget: budget && cost(Number(budget.max_list_cost.amount)),
            'Async tools': session.async_tools.type === 'enabled' && 'On',
            Resources: session.resources.length > 0 && <Json value={session.resources} foldAt={8} />,
            Metadata: Object.keys(session.metadata).length > 0 && (
              <Json value={session.metadata} foldAt={8} />
            ),
          }}
        />
      </Section>
      <Hands session={session} />
      <Section title="Files">
        <PagedTable
          label="Files"
          queryKey={['session', id, 'files']}
          load={(page) => files.list({ scope_id: id, page })}
          empty={
            <Empty icon={PackageOpen} title="No files">
              What the agent saves under <code>/mnt/session/outputs</code> is listed here.
            </Empty>
          }
          columns={[
            { name: 'Name', is: ['grows'], cell: (file) => file.filename },
            { name: 'Size', is: ['numeric'], cell: (file) => bytes(file.size_bytes) },
            {
              name: 'Download',
              is: ['actions'],
              cell: ({ id: fileId, filename, downloadable }) =>
                downloadable && (
                  <IconButton
                    icon={Download}
                    label={`Download ${filename}`}
                    onClick={() => save.mutate([`/v1/files/${fileId}/content`, filename])}
                  />
                ),
            },
          ]}
        />
      </Section>
    </div>
  );
}
