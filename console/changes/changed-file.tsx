import { useQuery } from '@tanstack/react-query';
import { ChevronRight } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { ChangedFile, FileVersion } from '../../src/wire/changes.js';
import { api } from '../api/client.js';
import { bytes } from '../format.js';
import { DiffLines, visible } from '../ui/code.js';
import { Badge } from '../ui/labels.js';
import { Loaded } from '../ui/states.js';

const TONES = { added: 'good', deleted: 'bad', modified: undefined, renamed: 'info' } as const;
const MOST_LINES = 3000;
const MOST_CHARACTERS = 2000;

interface RowProps {
  file: ChangedFile;
  /** That of the whole patch. */
  patchUrl: string;
  startsOpen: boolean;
}

export function ChangedFileRow({ file, patchUrl, startsOpen }: RowProps): ReactNode {
  const [isOpen, setOpen] = useState(startsOpen);
  const { status, name, old, lines } = file;
  return (
    <li>
      <button type="button" aria-expanded={isOpen} title={name} onClick={() => setOpen(!isOpen)}>
        <ChevronRight />
        <code className="truncate">{visible(status === 'renamed' ? `${old?.name} → ${name}` : name)}</code>
        {lines ? (
          <small>
            <span className="more">+{lines.added}</span> <span className="fewer">−{lines.removed}</span>
          </small>
        ) : (
          <small className="muted">binary</small>
        )}
        <Badge tone={TONES[status]}>{status}</Badge>
      </button>
      {isOpen && <FileChange file={file} url={`${patchUrl}&${new URLSearchParams({ file: file.path })}`} />}
    </li>
  );
}

function FileChange({ file, url }: { file: ChangedFile; url: string }): ReactNode {
  const hasLines = Boolean(file.lines && file.lines.added + file.lines.removed > 0);
  const versions = [file.old, file.new].filter((version) => version !== null);
  const summaries = new Set(versions.map((version) => `${kindOf(version)} of ${bytes(version.size_bytes)}`));
  const isPlain = new Set(versions.map(kindOf)).size === 1 && versions[0]?.type === 'file';
  return (
    <>
      {!(hasLines && isPlain) && <p className="muted">{[...summaries].join(' → ')}</p>}
      {hasLines && <Hunks url={url} />}
    </>
  );
}

function kindOf({ type, mode }: FileVersion): string {
  if (type === 'symlink') return 'A link';
  return mode & 0o100 ? 'An executable file' : 'A file';
}

function Hunks({ url }: { url: string }): ReactNode {
  const query = useQuery({
    queryKey: ['patch', url],
    queryFn: async ({ signal }) => hunksOf(await (await api.get(url, { signal }).asResponse()).text()),
    staleTime: Number.POSITIVE_INFINITY,
  });
  return (
    <Loaded query={query}>
      {(lines) => (
        <>
          <DiffLines lines={lines.slice(0, MOST_LINES)} />
          {lines.length > MOST_LINES && (
            <p className="muted">
              The patch has {(lines.length - MOST_LINES).toLocaleString('en')} more lines.
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}

/** Without the headers, of which a file that became a link has two. */
function hunksOf(patch: string): string[] {
  const lines: string[] = [];
  let isHeader = true;
  for (const line of patch.split('\n').slice(0, -1)) {
    isHeader = line.startsWith('diff --git ') || (isHeader && !line.startsWith('@@'));
    if (!isHeader) lines.push(line.length > MOST_CHARACTERS ? `${line.slice(0, MOST_CHARACTERS)}…` : line);
  }
  return lines;
}
