import { useNavigate } from '@tanstack/react-router';
import { Pencil, Plus } from 'lucide-react';
import { type ReactNode, useRef, useState } from 'react';
import { api, statusOf } from '../api/client.js';
import { queries, useAccess } from '../api/queries.js';
import { type JsonRecord, type Path, valueAt } from '../json.js';
import { Button, type ButtonProps } from '../ui/button.js';
import { Code } from '../ui/code.js';
import { Action, FormDialog } from '../ui/dialog.js';
import { Check } from './fields.js';
import type { Kind } from './kinds.js';
import { changedPaths, clashesOf, patchOf } from './patch.js';
import { yamlText } from './yaml.js';

/** One form, both to create a resource and to edit it. */
export interface Editor<Value> {
  Fields(props: { value?: Value }): ReactNode;
  paramsOf(form: FormData, value?: Value): JsonRecord;
  /** What makes the server refuse the edit if someone else has made one since. By default, its `updated_at`. */
  guardOf?(value: Value): JsonRecord;
  isWide?: boolean;
}

/** Goes on to the page of what it has made. */
export function Create<Value>({ kind, editor }: { kind: Kind; editor: Editor<Value> }): ReactNode {
  const navigate = useNavigate();
  const create = async (form: FormData): Promise<void> => {
    const { id } = await api.post<{ id: string }>(kind.path, { body: editor.paramsOf(form) });
    await navigate({ to: `${kind.page}/${id}` });
  };
  const title = `New ${kind.noun}`;
  return (
    <Action
      label={title}
      title={title}
      submit="Create"
      kind="primary"
      icon={Plus}
      isWide={editor.isWide}
      onSubmit={create}
    >
      <editor.Fields />
    </Action>
  );
}

interface EditProps<Value> extends Pick<ButtonProps, 'kind'> {
  title: string;
  path: string;
  value: Value;
  editor: Editor<Value>;
}

export function Edit<Value extends Saved>({ value, kind, ...form }: EditProps<Value>): ReactNode {
  // The page goes on being read again, and the form must not move under the user.
  const [opened, setOpened] = useState<Value>();
  if (!useAccess().canChange) return null;
  return (
    <>
      <Button kind={kind} icon={Pencil} onClick={() => setOpened(value)}>
        Edit
      </Button>
      {opened && <EditDialog {...form} value={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

interface Saved {
  updated_at: string;
}

function unchangedSince({ updated_at }: Saved): JsonRecord {
  return { precondition: { type: 'updated_at', updated_at } };
}

/** The fields that someone else has changed too, and the resource as they left it. */
interface Clash<Value> {
  paths: Path[];
  latest: Value;
}

/**
 * Sends only what the user changed, so whatever the form does not show, or cannot hold exactly, stays as it is.
 * Someone else's change to another field is kept. One to the same field is replaced only if the user says so.
 */
function EditDialog<Value extends Saved>({
  title,
  path,
  value,
  editor,
  onClose,
}: EditProps<Value> & { onClose(): void }): ReactNode {
  const untouched = useRef<FormData>(undefined);
  const [clash, setClash] = useState<Clash<Value>>();
  const { guardOf = unchangedSince } = editor;
  const remember = (fields: HTMLFieldSetElement | null): void => {
    if (fields?.form) untouched.current ??= new FormData(fields.form);
  };
  const save = async (form: FormData): Promise<void> => {
    const after = editor.paramsOf(form, value);
    const changed = changedPaths(editor.paramsOf(untouched.current ?? form, value), after);
    const sendOver = async (seen: Value): Promise<void> => {
      try {
        await api.post(path, { body: { ...patchOf(after, changed), ...guardOf(seen) } });
      } catch (error) {
        if (statusOf(error) !== 409) throw error;
        void queries.invalidateQueries();
        const latest = await api.get<Value>(path);
        if (latest.updated_at === seen.updated_at) throw error;
        const paths = clashesOf(changed, value, latest);
        if (clashesOf(paths, seen, latest).length === 0) return sendOver(latest);
        setClash({ paths, latest });
        throw new Error('Nothing was saved, because someone else has changed the same settings.');
      }
    };
    await sendOver(clash && form.has('replace') ? clash.latest : value);
  };
  return (
    <FormDialog title={title} submit="Save" isWide={editor.isWide} onSubmit={save} onClose={onClose}>
      <fieldset className="stack" ref={remember}>
        <editor.Fields value={value} />
      </fieldset>
      {clash && <TheirChange key={clash.latest.updated_at} {...clash} />}
    </FormDialog>
  );
}

function TheirChange({ paths, latest }: Clash<unknown>): ReactNode {
  const theirs = paths.map((path) => [path.join('.'), valueAt(latest, path) ?? null]);
  return (
    <div className="card stack">
      <strong>Someone else has saved this since you opened the form</strong>
      <Code text={yamlText(Object.fromEntries(theirs)).trimEnd()} language="yaml" foldAt={12} />
      <Check label="Replace their change with mine" name="replace" autoFocus />
    </div>
  );
}
