import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { csvLine } from '../../base/csv.js';
import type { Audit } from '../../catalog/audit.js';
import type { Authorships } from '../../catalog/authorships.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import { type AuditRecord, auditExportQuery, auditListQuery, authorshipQuery } from '../../wire/audit.js';
import { type ApiRoute, route } from '../route.js';
import { type SentBytes, sendBytes } from '../sent.js';

export interface AuditServices {
  audit: Audit;
  authorships: Authorships;
  workspaces: Workspaces;
}

const COLUMNS = [
  'id',
  'created_at',
  'action',
  'actor_type',
  'actor_id',
  'actor_name',
  'resource_type',
  'resource_id',
  'session_id',
  'key_id',
  'via',
  'ip',
  'request_id',
  'route',
  'event_id',
  'call_id',
  'hand',
  'visit_id',
  'port',
  'origin',
  'reason',
  'limit_cents',
] as const;

const FORMATS = {
  csv: { type: 'text/csv; charset=utf-8', heading: csvLine([...COLUMNS]), lineOf: rowOf },
  jsonl: {
    type: 'application/jsonl',
    heading: '',
    lineOf: (record: AuditRecord) => `${JSON.stringify(record)}\n`,
  },
} as const;

type Format = (typeof FORMATS)[keyof typeof FORMATS];

export function auditRoutes({ audit, authorships, workspaces }: AuditServices): ApiRoute[] {
  const audience = 'admins';
  return [
    route('GET /v1/audit_records', { audience, query: auditListQuery }, async ({ workspaceId, query }) =>
      audit.list((await workspaces.managed(workspaceId, query.workspace_id)).id, query),
    ),
    route(
      'GET /v1/audit_records/export',
      { audience, query: auditExportQuery },
      async ({
        workspaceId,
        query,
        reply,
      }): Promise<SentBytes<'text/csv; charset=utf-8'> | SentBytes<'application/jsonl'>> => {
        const { id } = await workspaces.managed(workspaceId, query.workspace_id);
        const format = FORMATS[query.format];
        const text = Readable.from(written(audit.pages(id, query), format), { objectMode: false });
        reply.header('content-disposition', `attachment; filename="audit.${query.format}"`);
        await sendBytes(reply, format.type, text);
      },
    ),
    route('GET /v1/authorship', { query: authorshipQuery }, async ({ workspaceId, query }) => ({
      data: await authorships.of(workspaceId, query.resource_ids),
    })),
  ];
}

async function* written(
  pages: AsyncIterable<AuditRecord[]>,
  { heading, lineOf }: Format,
): AsyncGenerator<string> {
  yield heading;
  for await (const records of pages) {
    yield records.map(lineOf).join('');
    // With a fast reader, SQLite's pages would otherwise follow each other with no turn for other requests.
    await setImmediate();
  }
}

function rowOf({ actor, resource, ...record }: AuditRecord): string {
  const cells = {
    ...record,
    actor_type: actor.type,
    actor_id: actor.id,
    actor_name: actor.name,
    resource_type: resource?.type,
    resource_id: resource?.id,
  };
  return csvLine(COLUMNS.map((name) => cells[name] ?? null));
}
