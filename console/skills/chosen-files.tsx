// What an upload of a skill will send, and what it will not.

import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { isLeftOutOfSkill } from '../../src/wire/skill-folders.js';
import { Input } from '../resources/fields.js';
import { Code } from '../ui/code.js';
import { Notice } from '../ui/states.js';

const FOLDER = { webkitdirectory: '' };

/** The parts of an upload of these files. */
export function partsOf(files: File[]): FormData {
  const parts = new FormData();
  for (const file of files)
    if (!leftOutPart(pathWithin(file))) parts.append('files[]', file, file.webkitRelativePath || file.name);
  return parts;
}

export function ChooseFiles({ isFolder }: { isFolder: boolean }): ReactNode {
  const [files, setFiles] = useState<File[]>([]);
  const [first] = files;
  return (
    <>
      <Input
        label={isFolder ? 'Folder' : 'File'}
        name="files"
        type="file"
        hint="SKILL.md begins with front matter that gives a name and a description. At most 30 MB in all."
        required
        onChange={({ target }) => setFiles([...(target.files ?? [])])}
        {...(isFolder && FOLDER)}
      />
      {first && (isFolder ? <FolderContents paths={files.map(pathWithin)} /> : <ZipContents file={first} />)}
    </>
  );
}

function FolderContents({ paths }: { paths: string[] }): ReactNode {
  return (
    <>
      <Paths title="To upload" paths={paths.filter((path) => !leftOutPart(path))} />
      <Paths title="Left out" paths={leftOutParts(paths)} />
    </>
  );
}

function ZipContents({ file }: { file: File }): ReactNode {
  const { data: paths = [] } = useQuery({
    queryKey: ['zip', file.name, file.size, file.lastModified],
    async queryFn() {
      const { BlobReader, ZipReader } = await import('@zip.js/zip.js/lib/zip-core-native.js');
      const entries = await new ZipReader(new BlobReader(file)).getEntries();
      return entries.filter(({ directory }) => !directory).map(({ filename }) => filename);
    },
    // A SKILL.md alone is no zip, and the server says what is wrong with any other file.
    retry: false,
    staleTime: 'static',
    gcTime: 0,
  });
  const doubtful = leftOutParts(paths);
  return (
    <>
      {doubtful.length > 0 && (
        <Notice tone="warn">
          A zip is uploaded whole, and an agent can read all of it. This one has{' '}
          {doubtful.slice(0, 5).join(', ')}
          {doubtful.length > 5 && ' and more'}. To leave that out, upload the folder.
        </Notice>
      )}
      <Paths title="To upload" paths={paths} />
    </>
  );
}

function Paths({ title, paths }: { title: string; paths: string[] }): ReactNode {
  if (paths.length === 0) return null;
  return (
    <section className="field" aria-label={title}>
      <strong>
        {title} <span className="muted">{paths.length.toLocaleString()}</span>
      </strong>
      <Code text={paths.toSorted().join('\n')} foldAt={8} />
    </section>
  );
}

/** Empty for a file that was chosen by itself. */
function pathWithin({ webkitRelativePath: path }: File): string {
  return path.slice(path.indexOf('/') + 1);
}

/** The file itself, or the outermost folder, for which a path is left out. */
function leftOutPart(path: string): string | undefined {
  const names = path.split('/');
  const depth = names.findIndex(isLeftOutOfSkill) + 1;
  return depth === 0 ? undefined : names.slice(0, depth).join('/') + (depth < names.length ? '/' : '');
}

function leftOutParts(paths: string[]): string[] {
  return [...new Set(paths.flatMap((path) => leftOutPart(path) ?? []))];
}
