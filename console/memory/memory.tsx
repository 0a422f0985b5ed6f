import { useQuery } from '@tanstack/react-query';
import { useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Memory, MemoryStore } from '../../src/wire/memory.js';
import { api } from '../api/client.js';
import { Delete } from '../resources/actions.js';
import { Edit, type Editor } from '../resources/editing.js';
import { Input, TextArea } from '../resources/fields.js';
import { pathOf, STORES, useResource } from '../resources/kinds.js';
import { LoadedPage, None } from '../resources/pages.js';
import { Code, languageOf } from '../ui/code.js';
import { textOf } from '../ui/form.js';
import { withEndingsOf } from '../ui/line-endings.js';
import { Page, Section } from '../ui/page.js';
import { History } from './history.js';

export const memoryEditor: Editor<Memory> = {
  isWide: true,
  Fields: ({ value }) => (
    <>
      <Input
        label="Path"
        name="path"
        className="mono"
        placeholder="/preferences.md"
        value={value?.path}
        required
      />
      <TextArea label="Content" name="content" className="mono" rows={14} value={value?.content} />
    </>
  ),
  paramsOf: (form, value) => ({
    path: textOf(form, 'path').replace(/^\/?/, '/'),
    content: withEndingsOf(value?.content ?? '', textOf(form, 'content')),
  }),
  guardOf: ({ content_sha256 }) => ({ precondition: { type: 'content_sha256', content_sha256 } }),
};

export function MemoryPage(): ReactNode {
  const { id = '', memory: memoryId = '' } = useParams({ strict: false });
  const storePath = pathOf(STORES, id);
  const path = pathOf({ path: `${storePath}/memories` }, memoryId);
  const store = useResource<MemoryStore>(storePath).data;
  const back = { to: `${STORES.page}/${id}`, name: store?.name ?? 'Store' };
  // Its text may yet be redacted, so none is kept once the page is left.
  const query = useQuery({ queryKey: ['memory', path], queryFn: () => api.get<Memory>(path), gcTime: 0 });
  return (
    <LoadedPage query={query} title="Memory" back={back}>
      {(memory) => (
        <Page
          key={memory.id}
          title={memory.path}
          back={back}
          actions={
            !store?.archived_at && (
              <>
                <Edit title="Edit the memory" path={path} value={memory} editor={memoryEditor} />
                <Delete path={path} name={memory.path} leaveTo={back.to}>
                  Its versions stay in the store's history until they are redacted.
                </Delete>
              </>
            )
          }
        >
          {memory.content ? (
            <Code text={memory.content} language={languageOf(memory.path)} foldAt={30} />
          ) : (
            <None>It is empty.</None>
          )}
          <Section title="History">
            <History store={storePath} memory={memory} />
          </Section>
        </Page>
      )}
    </LoadedPage>
  );
}
