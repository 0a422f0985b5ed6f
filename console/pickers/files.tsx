import type { BetaManagedAgentsFileResourceParams } from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import type { ReactNode } from 'react';
import type { FileResource } from '../../src/wire/files.js';
import { type Listing, pathOf, useResource } from '../resources/kinds.js';
import { Picked, Picker, type PickerProps } from './picker.js';
import { AttachButton, Attachments, DropZone, type Upload, useUploads } from './uploads.js';

export type FileParams = BetaManagedAgentsFileResourceParams;

const FILES = { path: '/v1/files' };

/** Files to mount, which are uploaded here or chosen from the latest on the server. */
export function FilePicker({ value, onChange }: PickerProps<FileParams>): ReactNode {
  const add = ({ id, filename }: Upload): void =>
    onChange([...value, { type: 'file', file_id: id, mount_path: filename }]);
  const uploads = useUploads(add);
  return (
    <DropZone uploads={uploads}>
      <Picker label="Files" hint="Each is mounted, read-only, in /mnt/session/uploads.">
        {value.map((file, index) => (
          <MountedFile
            key={index}
            file={file}
            onChange={(changed) => onChange(value.with(index, changed))}
            onRemove={() => onChange(value.toSpliced(index, 1))}
          />
        ))}
        <Attachments uploads={uploads} />
        <div className="row">
          <AttachButton uploads={uploads} />
          <StoredFileChoice taken={value.map(({ file_id }) => file_id)} onAdd={add} />
        </div>
      </Picker>
    </DropZone>
  );
}

interface MountedFileProps {
  file: FileParams;
  onChange(file: FileParams): void;
  onRemove(): void;
}

function MountedFile({ file, onChange, onRemove }: MountedFileProps): ReactNode {
  const name = useResource<FileResource>(pathOf(FILES, file.file_id)).data?.filename ?? file.file_id;
  return (
    <Picked name={name} onRemove={onRemove}>
      <span className="truncate">{name}</span>
      <input
        aria-label="Path"
        placeholder="Path (optional)"
        value={file.mount_path ?? ''}
        onChange={({ target }) => onChange({ ...file, mount_path: target.value || undefined })}
      />
    </Picked>
  );
}

/** Offers the latest files on the server, if there are any besides those that are `taken`. */
export function StoredFileChoice({
  taken,
  onAdd,
}: {
  taken: string[];
  onAdd(file: Upload): void;
}): ReactNode {
  const { data } = useResource<Listing<FileResource>>(`${FILES.path}?limit=200`);
  const offered = data?.data.filter(({ id }) => !taken.includes(id)) ?? [];
  const choose = (id: string): void => {
    const chosen = offered.find((file) => file.id === id);
    if (chosen) onAdd(chosen);
  };
  if (offered.length === 0) return null;
  return (
    <select
      className="brief"
      aria-label="Add a stored file"
      value=""
      onChange={({ target }) => choose(target.value)}
    >
      <option value="">Add a stored file</option>
      {offered.map(({ id, filename }) => (
        <option key={id} value={id}>
          {filename}
        </option>
      ))}
    </select>
  );
}
