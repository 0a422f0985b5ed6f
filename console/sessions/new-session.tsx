import type { SessionCreateParams } from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import { Navigate, useNavigate } from '@tanstack/react-router';
import { SlidersHorizontal } from 'lucide-react';
import { type ReactNode, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { api } from '../api/client.js';
import { ASYNC_TOOLS, budgetOf } from '../format.js';
import { Chooser } from '../pickers/chooser.js';
import { type Draft, useDraft } from '../pickers/draft.js';
import { StoredFileChoice } from '../pickers/files.js';
import { promptOf } from '../pickers/prompt.js';
import { type RepositoryParams, RepositoryPicker } from '../pickers/repositories.js';
import { type StoreParams, StorePicker } from '../pickers/stores.js';
import { AttachButton, Attachments, DropZone, useUploads } from '../pickers/uploads.js';
import { VaultPicker } from '../pickers/vaults.js';
import { Check } from '../resources/fields.js';
import { AGENTS, ENVIRONMENTS, useAll } from '../resources/kinds.js';
import { Button } from '../ui/button.js';
import { Dialog } from '../ui/dialog.js';
import { Field, Form, textOf } from '../ui/form.js';
import { Loaded } from '../ui/states.js';

const TITLE_CHARACTERS = 80;

/** Gives its id. It is named after its first line. With no environment, it gets a new one. */
export async function startSession(
  agent: string,
  environmentId: string,
  draft: Draft,
  {
    resources = [],
    ...settings
  }: Pick<SessionCreateParams, 'resources' | 'vault_ids' | 'budget' | 'async_tools'> = {},
): Promise<string> {
  const environment_id = environmentId || (await api.beta.environments.create({ name: 'default' })).id;
  const line = [...(draft.text.trim().split('\n')[0] ?? '')];
  const title = line.slice(0, TITLE_CHARACTERS).join('') + (line.length > TITLE_CHARACTERS ? '…' : '');
  const { mounts, events } = await promptOf(draft, { environmentId: environment_id, isNew: true });
  const { id } = await api.beta.sessions.create({
    ...settings,
    agent,
    environment_id,
    title: title || null,
    resources: [...resources, ...mounts],
    initial_events: events,
  });
  return id;
}

export function NewSession({ agentId, onClose }: { agentId?: string; onClose(): void }): ReactNode {
  const [agents, environments] = [useAll(AGENTS.path), useAll(ENVIRONMENTS.path)];
  const navigate = useNavigate();
  const draft = useDraft('new session');
  const uploads = useUploads(draft.attach);
  const [repositories, setRepositories] = useState<RepositoryParams[]>([]);
  const [stores, setStores] = useState<StoreParams[]>([]);
  const [vaultIds, setVaultIds] = useState<string[]>([]);
  // The options do not fold away again, so no session starts with a setting that is out of sight.
  const [hasOptions, setHasOptions] = useState(draft.rubric !== '');
  const rubricField = useRef<HTMLTextAreaElement>(null);

  const showOptions = (): void => {
    flushSync(() => setHasOptions(true));
    rubricField.current?.focus();
  };
  const start = async (form: FormData): Promise<void> => {
    const id = await startSession(textOf(form, 'agent'), textOf(form, 'environment'), draft, {
      resources: [...repositories, ...stores],
      vault_ids: vaultIds,
      budget: budgetOf(textOf(form, 'budget')),
      async_tools: form.has('async_tools') ? { type: 'enabled' } : undefined,
    });
    draft.clear();
    await navigate({ to: '/sessions/$id', params: { id }, replace: true });
  };
  const cancel = (): void => {
    uploads.unfinished.forEach(uploads.cancel);
    draft.clear();
    onClose();
  };
  if (agents.data?.length === 0 && !agents.isFetching) return <Navigate to="/start" replace />;
  const actions = (
    <>
      <Button onClick={cancel}>Cancel</Button>
      <Button kind="primary" type="submit" disabled={!agents.data || !environments.data}>
        Start
      </Button>
    </>
  );
  return (
    <Dialog title="New session" onClose={onClose}>
      <DropZone uploads={uploads}>
        <Form onSubmit={start} actions={actions}>
          <div className="stack" data-kept>
            <Field label="First message">
              <textarea
                rows={4}
                placeholder="What should the agent do? Drop or paste files here."
                required={draft.rubric.trim() !== ''}
                value={draft.text}
                onChange={({ target }) => draft.write({ text: target.value })}
              />
            </Field>
            <Attachments uploads={uploads} files={draft.files} onRemove={draft.detach} />
            <div className="row">
              <AttachButton uploads={uploads} />
              <StoredFileChoice
                taken={draft.files.map(({ id }) => id)}
                onAdd={(file) => draft.attach({ ...file, isStored: true })}
              />
            </div>
          </div>
          <Loaded query={agents}>
            {(choices) => <Chooser label="Agent" choices={choices} wanted={agentId} />}
          </Loaded>
          <Loaded query={environments}>
            {(choices) => choices.length > 0 && <Chooser label="Environment" choices={choices} />}
          </Loaded>
          {hasOptions ? (
            <>
              <div data-kept>
                <Field label="Rubric" hint="A grader checks the work against it, and asks for revisions.">
                  <textarea
                    ref={rubricField}
                    rows={2}
                    placeholder="What does good work look like?"
                    value={draft.rubric}
                    onChange={({ target }) => draft.write({ rubric: target.value })}
                  />
                </Field>
              </div>
              <Field label="Budget" hint="In US dollars. The agent stops when it has spent this.">
                <input name="budget" type="number" min={0.01} step={0.01} placeholder="No limit" />
              </Field>
              <Check name="async_tools" label={ASYNC_TOOLS} />
              <RepositoryPicker value={repositories} onChange={setRepositories} />
              <VaultPicker value={vaultIds} onChange={setVaultIds} />
              <StorePicker value={stores} onChange={setStores} />
            </>
          ) : (
            <div className="row">
              <Button icon={SlidersHorizontal} onClick={showOptions}>
                More options
              </Button>
              <small className="muted">Rubric, budget, async tools, repositories, vaults and memory</small>
            </div>
          )}
        </Form>
      </DropZone>
    </Dialog>
  );
}
