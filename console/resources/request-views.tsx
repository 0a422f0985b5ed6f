// One request in two views: as controls, and as YAML under the API's own names.

import { type ReactNode, use, useRef, useState } from 'react';
import { parse } from 'yaml';
import { isRecord, type JsonRecord, recordOf, withValue } from '../json.js';
import { MarkEdited } from '../ui/dialog.js';
import { textOf } from '../ui/form.js';
import { Tabs } from '../ui/tabs.js';
import { Text } from './controls.js';
import { type Notation, Slot } from './slot.js';
import { withoutBlanks, yamlText } from './yaml.js';

const YAML: Notation = {
  show: yamlText,
  read(text) {
    const request: unknown = parse(text);
    if (!isRecord(request)) throw new Error('Must be fields with values, such as "name: Reports".');
    // An alias can make a value hold itself, which no request can.
    return JSON.parse(JSON.stringify(request));
  },
};

interface ViewsProps {
  initial: object;
  /** Shown under either view. */
  notice?(request: Slot): ReactNode;
  children(request: Slot): ReactNode;
}

export function RequestViews({ initial, notice, children }: ViewsProps): ReactNode {
  const [request, setRequest] = useState<unknown>(() => JSON.parse(JSON.stringify(withoutBlanks(initial))));
  const [view, setView] = useState('Form');
  const panel = useRef<HTMLDivElement>(null);
  const markEdited = use(MarkEdited);
  const root = new Slot(request, (path, value) => {
    setRequest((before: unknown) => withValue(before, path, value));
    markEdited();
  });
  // Text that cannot be read is not in the request, so the other view would lose it.
  const show = (wanted: string): void => {
    const boxes = panel.current?.querySelectorAll<HTMLInputElement>('input, textarea') ?? [];
    const unread = [...boxes].find(({ validity }) => validity.customError);
    if (unread) unread.focus();
    else setView(wanted);
  };
  return (
    <>
      <Tabs label="View" tabs={['Form', 'YAML']} selected={view} onSelect={show} />
      <div className="stack request-view" role="tabpanel" aria-label={view} ref={panel}>
        {view === 'Form' ? (
          children(root)
        ) : (
          <Text
            label="Definition"
            slot={root}
            notation={YAML}
            rows={16}
            className="mono"
            hint="YAML or JSON, with the API's field names. The form keeps what it has no control for."
          />
        )}
      </div>
      {notice?.(root)}
      <input type="hidden" name="request" value={JSON.stringify(request)} />
    </>
  );
}

export function requestOf(form: FormData): JsonRecord {
  return recordOf(JSON.parse(textOf(form, 'request')));
}
