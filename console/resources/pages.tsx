// The two shapes that the page of a resource takes.

import type { Actor } from '../../src/wire/actors.js';
import { OnlyFor, PrivateBadge } from './privacy.js';
import './resources.css';
import type { UseQueryResult } from '@tanstack/react-query';
import { useParams } from '@tanstack/react-router';
import { CircleDashed } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { statusOf } from '../api/client.js';
import { By, useAuthorship, Who } from '../audit/authorship.js';
import { SECTIONS } from '../shell/sections.js';
import { Badge, Id, Time } from '../ui/labels.js';
import { Facts, Page } from '../ui/page.js';
import { Empty, Loaded } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';
import { listed, words } from './cells.js';
import { type Kind, nameOf, paged, pathOf, type Resource, useResource } from './kinds.js';

function sectionOf({ page }: Kind) {
  return SECTIONS.flat().find(({ path }) => path === page) ?? { name: page, icon: CircleDashed };
}

interface ListProps<Row> {
  kind: Kind;
  description: string;
  /** The button that adds one. */
  create: ReactNode;
  columns: Column<Row>[];
  /** The words on the box that brings back what is archived, for a kind that can be. */
  archived?: string | false;
  /** What goes under the list. */
  footer?: ReactNode;
  /** What to say while there are none. */
  children: ReactNode;
}

export function ListPage<Row extends { id: string }>({
  kind,
  description,
  create,
  columns,
  archived = 'Show archived',
  footer,
  children,
}: ListProps<Row>): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  const { name, icon } = sectionOf(kind);
  const actions = (
    <>
      {archived && (
        <label className="check muted">
          <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} /> {archived}
        </label>
      )}
      {create}
    </>
  );
  return (
    <Page title={name} description={description} actions={actions}>
      <PagedTable
        {...paged<Row>(kind.path, showsAll ? { include_archived: true } : {})}
        label={name}
        columns={columns}
        empty={
          <Empty icon={icon} title={`No ${kind.noun}s yet`}>
            {children}
          </Empty>
        }
      />
      {footer}
    </Page>
  );
}

interface LoadedProps<Value> {
  query: UseQueryResult<Value>;
  title: string;
  back: { to: string; name: string };
  children(value: Value): ReactNode;
}

/** A page that cannot be loaded still has a heading, and a way back. */
export function LoadedPage<Value>({ query, children, ...heading }: LoadedProps<Value>): ReactNode {
  const loaded = <Loaded query={query}>{children}</Loaded>;
  const hasFailed = query.isLoadingError || statusOf(query.error) === 404;
  return hasFailed ? <Page {...heading}>{loaded}</Page> : loaded;
}

/** Each is given the resource, and its path in the API. */
interface DetailProps<Value> {
  kind: Kind;
  everyMs?: number;
  /** Whom it is private to, if anyone. */
  ownerOf?(value: Value): Actor | undefined;
  badges?(value: Value): ReactNode;
  actions(value: Value, path: string): ReactNode;
  facts?(value: Value): Record<string, ReactNode>;
  children(value: Value, path: string): ReactNode;
}

/** The resource whose id is in the address. */
export function DetailPage<Value extends Resource>({
  kind,
  everyMs,
  ownerOf,
  badges,
  actions,
  facts,
  children,
}: DetailProps<Value>): ReactNode {
  const { id = '' } = useParams({ strict: false });
  const path = pathOf(kind, id);
  const { created_by, updated_by } = useAuthorship(id) ?? {};
  const back = { to: kind.page, name: sectionOf(kind).name };
  return (
    <LoadedPage query={useResource<Value>(path, everyMs)} title={words(kind.noun)} back={back}>
      {(value) => (
        <OnlyFor key={value.id} owner={ownerOf?.(value)}>
          <Page
            title={nameOf(value)}
            back={back}
            badges={
              <>
                {value.archived_at ? <Badge>Archived</Badge> : badges?.(value)}
                <PrivateBadge owner={ownerOf?.(value)} />
              </>
            }
            description={value.description}
            actions={actions(value, path)}
          >
            <Facts
              facts={{
                Id: <Id id={value.id} />,
                ...facts?.(value),
                Metadata: listed(
                  Object.entries(value.metadata ?? {}).map((pair) => (
                    <code key={pair[0]}>{pair.join(': ')}</code>
                  )),
                ),
                Created: (
                  <span>
                    <Time at={value.created_at} />
                    <By actor={created_by} />
                  </span>
                ),
                'Last changed by': updated_by && <Who actor={updated_by} />,
              }}
            />
            {children(value, path)}
          </Page>
        </OnlyFor>
      )}
    </LoadedPage>
  );
}

/** In place of a table that has no rows, within a page. */
export function None({ children }: { children: ReactNode }): ReactNode {
  return <p className="card muted">{children}</p>;
}
