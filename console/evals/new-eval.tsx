import { useNavigate } from '@tanstack/react-router';
import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Eval } from '../../src/wire/evals.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { budgetOf } from '../format.js';
import { recordOf } from '../json.js';
import { HarnessChoice } from '../pickers/harness.js';
import { Choice, ChooseOne, Group, NUMBER, Rows, Text } from '../resources/controls.js';
import { Input } from '../resources/fields.js';
import { AGENTS, EVALS, SAVED_CASES, useNames } from '../resources/kinds.js';
import type { Slot } from '../resources/slot.js';
import { Button } from '../ui/button.js';
import { FormDialog } from '../ui/dialog.js';
import { textOf } from '../ui/form.js';
import { Problem } from '../ui/states.js';
import { Judging } from './judging.js';
import { useRequest } from './use-request.js';

const CONTEXT = {
  window: 'Context window',
  trim_results: 'Trim results at',
  trim_thinking: 'Trim thinking at',
  compaction: 'Compact at',
  cache: 'Prompt cache',
};

function CaseFields({ slot }: { slot: Slot }): ReactNode {
  const { names, error } = useNames(SAVED_CASES);
  const isSaved = Boolean(slot.at('saved').value);
  return (
    <>
      <div className="pair">
        <Text label="Name" slot={slot.at('name')} required />
        <Choice
          label="Start from"
          slot={slot.at('saved')}
          options={{ '': 'An empty workspace', ...names }}
          hint={isSaved && 'What you leave empty comes from the saved case.'}
        />
      </div>
      <Problem error={error} />
      <Text label="Prompt" slot={slot.at('prompt')} rows={2} required={!isSaved} />
      <Judging slot={slot} />
    </>
  );
}

function VariantFields({ slot }: { slot: Slot }): ReactNode {
  return (
    <>
      <div className="pair">
        <Text label="Name" slot={slot.at('name')} required />
        <ChooseOne label="Agent" kind={AGENTS} slot={slot.at('agent')} />
      </div>
      <details>
        <summary>Change its version, model, prompt, harness or context</summary>
        <div className="stack">
          <div className="pair">
            <Text
              label="Version"
              slot={slot.at('version')}
              type="number"
              min={1}
              notation={NUMBER}
              placeholder="The latest"
            />
            <Text label="Model" slot={slot.at('model')} placeholder="The agent's" />
          </div>
          <Text label="System prompt" slot={slot.at('system')} rows={2} placeholder="The agent's" />
          <HarnessChoice slot={slot.at('harness')} unset="The agent's" />
          <p className="muted">
            The window is in tokens. Trimming and compaction take a share of it, such as 0.6, or off. The
            cache takes 5m, 1h or off.
          </p>
          <div className="pair">
            {Object.entries(CONTEXT).map(([key, label]) => (
              <Text key={key} label={label} slot={slot.at('context', key)} placeholder="The agent's" />
            ))}
          </div>
        </div>
      </details>
    </>
  );
}

function EvalForm({ onClose }: { onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const request = useRequest({ cases: [{ name: 'Case 1' }], variants: [{ name: 'Baseline' }], repeat: 3 });
  const [cases, variants] = [request.at('cases'), request.at('variants')];
  const start = async (form: FormData): Promise<void> => {
    const body = { ...recordOf(request.value), budget: budgetOf(textOf(form, 'budget')) };
    const { id } = await api.post<Eval>(EVALS.path, { body }).catch((error: unknown) => {
      // The field at fault may be folded away.
      for (const fold of document.querySelectorAll<HTMLDetailsElement>('dialog details')) fold.open = true;
      throw error;
    });
    await navigate({ to: '/evals/$id', params: { id } });
  };
  return (
    <FormDialog title="New eval" submit="Start" isWide onSubmit={start} onClose={onClose}>
      <Text label="Name of the eval" slot={request.at('name')} />
      <Group title="Cases" about="cases" hint="The tasks to try. Each has a check or a rubric.">
        <Rows
          noun="case"
          rows={cases.items}
          isBoxed
          onAdd={() => cases.add({ name: `Case ${cases.items.length + 1}` })}
        >
          {(row) => <CaseFields slot={row} />}
        </Rows>
      </Group>
      <Group title="Variants" about="variants" hint="The others are compared with the first.">
        <Rows
          noun="variant"
          rows={variants.items}
          isBoxed
          onAdd={() =>
            variants.add({
              name: `Variant ${variants.items.length + 1}`,
              agent: variants.at(0, 'agent').value,
            })
          }
        >
          {(row) => <VariantFields slot={row} />}
        </Rows>
      </Group>
      <div className="pair">
        <Text
          label="Repeat"
          slot={request.at('repeat')}
          type="number"
          min={1}
          notation={NUMBER}
          required
          hint="How often each variant tries each case."
        />
        <Input
          label="Budget, in dollars"
          name="budget"
          type="number"
          min={0.01}
          step={0.01}
          placeholder="No limit"
          hint="For the whole eval."
        />
      </div>
    </FormDialog>
  );
}

export function NewEval(): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    useAccess().canChange && (
      <>
        <Button kind="primary" icon={Plus} onClick={() => setOpen(true)}>
          New eval
        </Button>
        {isOpen && <EvalForm onClose={() => setOpen(false)} />}
      </>
    )
  );
}
