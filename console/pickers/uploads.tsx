// Files go to the server as soon as they are chosen, dropped or pasted, so what holds them keeps only their ids.

import './pickers.css';
import { useMutation } from '@tanstack/react-query';
import { File as FileIcon, LoaderCircle, Paperclip, RotateCw, X } from 'lucide-react';
import { type DragEvent, type ReactNode, useRef, useState } from 'react';
import type { FileResource } from '../../src/wire/files.js';
import { api, messageOf } from '../api/client.js';
import { bytes } from '../format.js';
import { Button, IconButton } from '../ui/button.js';
import { Problem } from '../ui/states.js';

export type Upload = Pick<FileResource, 'id' | 'filename' | 'mime_type' | 'size_bytes'>;

interface Transfer {
  key: number;
  file: File;
  stop: AbortController;
  error?: unknown;
}

export interface Uploads {
  /** Those that are under way, or have failed. */
  unfinished: Transfer[];
  add(files: Iterable<File>): void;
  cancel(transfer: Transfer): void;
}

let transfersBegun = 0;

export function useUploads(onUploaded: (file: Upload) => void): Uploads {
  const [unfinished, setUnfinished] = useState<Transfer[]>([]);
  const latest = useRef(onUploaded);
  latest.current = onUploaded;
  const cancel = ({ key, stop }: Transfer): void => {
    stop.abort();
    setUnfinished((all) => all.filter((each) => each.key !== key));
  };
  const { mutate } = useMutation({
    // One at a time, so that files keep their order and leave the browser's few connections free.
    scope: { id: 'uploads' },
    gcTime: 0,
    mutationFn: send,
    onSuccess(uploaded, transfer) {
      latest.current(uploaded);
      cancel(transfer);
    },
    onError: (error, { key }) =>
      setUnfinished((all) => all.map((each) => (each.key === key ? { ...each, error } : each))),
  });
  const add = (files: Iterable<File>): void => {
    const added = Array.from(files, (file) => ({ key: transfersBegun++, file, stop: new AbortController() }));
    setUnfinished((all) => [...all, ...added]);
    for (const transfer of added) mutate(transfer);
  };
  return { unfinished, add, cancel };
}

function send({ file, stop: { signal } }: Transfer): Promise<Upload> {
  // The SDK's own upload first fetches a data: URL, which the content policy forbids.
  const body = new FormData();
  body.set('file', file, file.name.replace(/[\p{Cc}<>:"|?*]/gu, '_'));
  return api.post('/v1/files', { body, signal });
}

/** Takes the files that are dropped or pasted anywhere inside it. */
export function DropZone({ uploads, children }: { uploads: Uploads; children: ReactNode }): ReactNode {
  const [isOver, setOver] = useState(false);
  const claim = (event: DragEvent): boolean => {
    const hasFiles = event.dataTransfer.types.includes('Files');
    if (hasFiles) event.preventDefault();
    return hasFiles;
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the button that attaches files does the same
    <div
      className="stack"
      data-dropping={isOver}
      onDragOver={(event) => setOver(claim(event))}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        setOver(false);
        if (claim(event)) uploads.add(event.dataTransfer.files);
      }}
      onPaste={(event) => {
        const { files, types } = event.clipboardData;
        // Cells and paragraphs that are copied from an office program come with a picture of themselves.
        if (files.length === 0 || (types.includes('text/plain') && types.includes('text/html'))) return;
        event.preventDefault();
        uploads.add(files);
      }}
    >
      {children}
    </div>
  );
}

export function AttachButton({ uploads, isBrief }: { uploads: Uploads; isBrief?: boolean }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const opens = { icon: Paperclip, onClick: () => input.current?.click() };
  return (
    <>
      {isBrief ? <IconButton label="Attach files" {...opens} /> : <Button {...opens}>Attach files</Button>}
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          uploads.add(target.files ?? []);
          target.value = '';
        }}
      />
    </>
  );
}

interface AttachmentsProps {
  uploads: Uploads;
  files?: Upload[];
  onRemove?(file: Upload): void;
}

/** The files that are attached, and those on their way. Their form cannot be sent while any is unfinished. */
export function Attachments({ uploads, files = [], onRemove }: AttachmentsProps): ReactNode {
  const { unfinished, add, cancel } = uploads;
  if (files.length + unfinished.length === 0) return null;
  const failed = unfinished.find(({ error }) => error);
  const obstacle = failed ? 'Upload this file again, or remove it.' : 'Wait for this file to be uploaded.';
  const retry = (transfer: Transfer): void => {
    cancel(transfer);
    add([transfer.file]);
  };
  return (
    <>
      <ul className="row attachments" aria-label="Attached files">
        {files.map((file) => (
          <li key={file.id}>
            <FileIcon />
            <span className="truncate">{file.filename}</span>
            <span className="muted">{bytes(file.size_bytes)}</span>
            <IconButton icon={X} label={`Remove ${file.filename}`} onClick={() => onRemove?.(file)} />
          </li>
        ))}
        {unfinished.map((transfer) => {
          const { key, file, error } = transfer;
          return (
            <li key={key} className={error ? 'failed' : undefined}>
              {error ? <FileIcon /> : <LoaderCircle className="spin" aria-label="Uploading" />}
              <span className="truncate">{file.name}</span>
              <input
                className="visually-hidden"
                type="checkbox"
                tabIndex={-1}
                aria-label={`${file.name} is not uploaded`}
                ref={(field) => field?.setCustomValidity(obstacle)}
              />
              {Boolean(error) && (
                <IconButton
                  icon={RotateCw}
                  label={`Upload ${file.name} again`}
                  onClick={() => retry(transfer)}
                />
              )}
              <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => cancel(transfer)} />
            </li>
          );
        })}
      </ul>
      <Problem error={failed && `${failed.file.name} was not uploaded. ${messageOf(failed.error)}`} />
    </>
  );
}
