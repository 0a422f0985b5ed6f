// What is written and attached, and not yet sent. It outlasts a reload, and ends with the tab or the sign-in.

import { useSyncExternalStore } from 'react';
import { api } from '../api/client.js';
import { listOf, recordOf } from '../json.js';
import type { Upload } from './uploads.js';

export interface Attachment extends Upload {
  /** It was on the server already, so it is not the draft's to delete. */
  isStored?: boolean;
}

export interface Draft {
  text: string;
  rubric: string;
  files: Attachment[];
}

export interface DraftEditor extends Draft {
  write(texts: Partial<Omit<Draft, 'files'>>): void;
  attach(file: Attachment): void;
  detach(file: Attachment): void;
  /** Removes what the draft held at this render. What has been added since, as during a send, stays. */
  clear(): void;
}

const STORED = 'cuttle.draft ';
const drafts = new Map<string, Draft>();
const listeners = new Set<() => void>();

export function useDraft(name: string): DraftEditor {
  const draft = useSyncExternalStore(subscribe, () => draftOf(name));
  const change = (changes: Partial<Draft>): void => save(name, { ...draftOf(name), ...changes });
  const detach = ({ id, isStored }: Attachment): void => {
    change({ files: draftOf(name).files.filter((file) => file.id !== id) });
    // A session has copies of its own. An upload that cannot be deleted stays on the Files page.
    if (!isStored) api.beta.files.delete(id).catch(() => {});
  };
  return {
    ...draft,
    write: change,
    attach: (file) => change({ files: [...draftOf(name).files.filter(({ id }) => id !== file.id), file] }),
    detach,
    clear() {
      const { text } = draftOf(name);
      change({ text: text.startsWith(draft.text) ? text.slice(draft.text.length) : text, rubric: '' });
      draft.files.forEach(detach);
    },
  };
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function draftOf(name: string): Draft {
  const draft = drafts.get(name) ?? parseDraft(sessionStorage.getItem(STORED + name) ?? '{}');
  drafts.set(name, draft);
  return draft;
}

function save(name: string, draft: Draft): void {
  drafts.set(name, draft);
  for (const listener of listeners) listener();
  sessionStorage.removeItem(STORED + name);
  try {
    if (draft.text || draft.rubric || draft.files.length > 0)
      sessionStorage.setItem(STORED + name, JSON.stringify(draft));
  } catch {
    // A text that is too long for the browser's storage can still be sent.
  }
}

function parseDraft(json: string): Draft {
  const { text = '', rubric = '', files } = recordOf(JSON.parse(json));
  return { text: String(text), rubric: String(rubric), files: listOf(files).map(parseAttachment) };
}

function parseAttachment(value: unknown): Attachment {
  const { id, filename, mime_type, size_bytes, isStored } = recordOf(value);
  return {
    id: String(id),
    filename: String(filename),
    mime_type: String(mime_type),
    size_bytes: Number(size_bytes),
    isStored: isStored === true,
  };
}
