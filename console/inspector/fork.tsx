import { useNavigate } from '@tanstack/react-router';
import { GitFork } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { LoggedEvent } from '../../src/session/events.js';
import type { CallStart } from '../../src/wire/inspection.js';
import { api } from '../api/client.js';
import { HarnessChoice } from '../pickers/harness.js';
import { AGENTS, useAll } from '../resources/kinds.js';
import { Action } from '../ui/dialog.js';
import { Field, textOf } from '../ui/form.js';
import { Problem } from '../ui/states.js';
import { CALL_MOMENTS } from './before-call.js';

interface ForkProps {
  sessionId: string;
  point: Pick<LoggedEvent, 'id' | 'position'>;
  /** Set if the point stands for a call. */
  call?: CallStart['status'];
}

export function Fork({ sessionId, point, call }: ForkProps): ReactNode {
  const navigate = useNavigate();
  const [harness, setHarness] = useState<unknown>();
  const fork = async (form: FormData): Promise<void> => {
    const body = {
      event_id: point.id,
      title: textOf(form, 'title').trim() || undefined,
      agent: textOf(form, 'agent') || undefined,
      harness,
    };
    const { id } = await api.post<{ id: string }>(`/v1/sessions/${sessionId}/fork`, { body });
    if (form.has('wake')) await api.post(`/v1/sessions/${id}/wake`);
    await navigate({ to: '/sessions/$id', params: { id } });
  };
  return (
    <Action label="Fork from here" title="Fork from here" submit="Fork" icon={GitFork} onSubmit={fork}>
      <p className="muted">
        A new session starts with the conversation and the files as they were at event{' '}
        {point.position.toLocaleString()}
        {call && `, ${CALL_MOMENTS[call]}`}. This one is not changed.
      </p>
      <Field label="Title">
        <input name="title" placeholder="The same title" autoComplete="off" />
      </Field>
      <AgentChoice />
      <HarnessChoice slot={{ name: 'harness', value: harness, set: setHarness }} unset="No change" />
      <label className="check">
        <input type="checkbox" name="wake" /> If the model was to speak next, have it go on
      </label>
    </Action>
  );
}

function AgentChoice(): ReactNode {
  const { data: agents = [], error } = useAll(AGENTS.path);
  return (
    <>
      <Field label="Agent">
        <select name="agent">
          <option value="">The same agent, as it was then</option>
          {agents.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <Problem error={error} />
    </>
  );
}
