import { useNavigate } from '@tanstack/react-router';
import { MoonStar } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { MemoryStore } from '../../src/wire/memory.js';
import { readyModels } from '../../src/wire/model-sources.js';
import { ModelField, SCRIPTED_MODEL } from '../agents/model-field.js';
import { api } from '../api/client.js';
import { useModelSources } from '../api/queries.js';
import { SessionPicker } from '../pickers/sessions.js';
import { Select, TextArea } from '../resources/fields.js';
import { Action } from '../ui/dialog.js';
import { textOf } from '../ui/form.js';

const OUTPUTS = { create_new: 'A copy of this store', update_existing: 'This store itself' };

function Fields({ storeId }: { storeId: string }): ReactNode {
  const [ready = SCRIPTED_MODEL] = readyModels(useModelSources());
  const [model, setModel] = useState(ready);
  const [sessions, setSessions] = useState<string[]>([]);
  return (
    <>
      <p className="muted">
        A model reads past sessions, merges what the store repeats, corrects what is out of date, and adds
        what it lacks.
      </p>
      <SessionPicker storeId={storeId} value={sessions} onChange={setSessions} />
      <input type="hidden" name="sessions" value={sessions.join(' ')} />
      <ModelField value={model} onChange={setModel} />
      <Select label="Write to" name="output_behavior" options={OUTPUTS} />
      <TextArea
        label="Instructions"
        name="instructions"
        rows={2}
        placeholder="What to look for, keep or leave out (optional)"
      />
    </>
  );
}

export function NewDream({ store: { id: memory_store_id, name } }: { store: MemoryStore }): ReactNode {
  const navigate = useNavigate();
  const start = async (form: FormData): Promise<void> => {
    const session_ids = textOf(form, 'sessions').split(' ').filter(Boolean);
    if (session_ids.length === 0) throw new Error('Choose at least one session for it to read.');
    const isInPlace = textOf(form, 'output_behavior') === 'update_existing';
    const { id } = await api.beta.dreams.create({
      inputs: [
        { type: 'memory_store', memory_store_id },
        { type: 'sessions', session_ids },
      ],
      model: textOf(form, 'model').trim(),
      instructions: textOf(form, 'instructions').trim() || null,
      output_behavior: isInPlace ? { type: 'update_existing', memory_store_id } : { type: 'create_new' },
    });
    await navigate({ to: '/memory/dreams/$id', params: { id } });
  };
  return (
    <Action label="Dream" title={`Dream over ${name}`} submit="Start" icon={MoonStar} isWide onSubmit={start}>
      <Fields storeId={memory_store_id} />
    </Action>
  );
}
