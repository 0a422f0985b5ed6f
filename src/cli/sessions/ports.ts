import Anthropic from '@anthropic-ai/sdk';
import type { ListeningPort } from '../../wire/ports.js';
import { portsOf, previewLink } from '../client/ports.js';
import { printTable } from '../client/table.js';
import { err, printJson } from '../client/terminal.js';
import { failureOf } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { openSession } from './lookup.js';

type LinkedPort = ListeningPort & { url: string | null };

export async function ports(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client, session } = await openSession(given);
  let refusal: string | undefined;
  // A read-only key, or a server with no domain for previews, still gives the list.
  const unlinked = (error: unknown): null => {
    if (!(error instanceof Anthropic.BadRequestError || error instanceof Anthropic.PermissionDeniedError))
      throw error;
    refusal = failureOf(error)?.message;
    return null;
  };
  const rows: LinkedPort[] = [];
  for (const port of await portsOf(client, session.id))
    rows.push({ ...port, url: await previewLink(client, session.id, port).then(({ url }) => url, unlinked) });

  if (json) return printJson(rows);
  if (rows.length === 0) return err.line("Nothing listens in this session's sandboxes.");
  printTable<LinkedPort>(
    [
      { title: 'Hand', text: ({ hand }) => hand },
      { title: 'Port', text: ({ port }) => String(port) },
      { title: 'Link', text: ({ url }) => url ?? '' },
    ],
    rows,
  );
  err.line(
    err.paint(
      'dim',
      refusal ? safeLine(`There are no links. ${refusal}`) : 'Each link works once, within 5 minutes.',
    ),
  );
}
