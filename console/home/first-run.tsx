import './first-run.css';
import { Link, useNavigate } from '@tanstack/react-router';
import { Play } from 'lucide-react';
import { type ChangeEvent, type ReactNode, useState } from 'react';
import { readyModels } from '../../src/wire/model-sources.js';
import { ModelField, SCRIPTED_MODEL } from '../agents/model-field.js';
import { api } from '../api/client.js';
import { useModelSources } from '../api/queries.js';
import { startSession } from '../sessions/new-session.js';
import { Button } from '../ui/button.js';
import { Code } from '../ui/code.js';
import { Field, Form } from '../ui/form.js';
import { Page } from '../ui/page.js';
import { Notice } from '../ui/states.js';
import { Tabs } from '../ui/tabs.js';
import { type Plan, PROGRAMS } from './programs.js';

const LANGUAGES = ['TypeScript', 'Python'] as const;
const REAL_TASK = 'Write a script that finds the 10,000th prime, and run it.';
const SCRIPTED_TASK = 'Look around the sandbox.\n$ uname -sr\n$ echo hello > hello.txt && ls -l';

export function FirstRun(): ReactNode {
  const [ready] = readyModels(useModelSources());
  const navigate = useNavigate();
  const [plan, setPlan] = useState<Plan>({
    name: 'First agent',
    system: '',
    model: ready ?? SCRIPTED_MODEL,
    task: ready ? REAL_TASK : SCRIPTED_TASK,
  });
  const [language, setLanguage] = useState<(typeof LANGUAGES)[number]>('TypeScript');
  const bound = (field: keyof Plan) => ({
    value: plan[field],
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) =>
      setPlan({ ...plan, [field]: target.value }),
  });
  const run = async (): Promise<void> => {
    const { name, model, system, task } = plan;
    const tools = [{ type: 'agent_toolset_20260401' as const }];
    const agent = await api.beta.agents.create({ name, model, system: system || null, tools });
    const id = await startSession(agent.id, '', { text: task, rubric: '', files: [] });
    await navigate({ to: '/sessions/$id', params: { id } });
  };
  return (
    <Page title="Run your first agent" description="It gets a sandbox of its own, and you watch it work.">
      <div className="first-run">
        <Form onSubmit={run}>
          {!ready && (
            <Notice>
              The model <code>scripted</code> is a script, which runs the lines that begin with <code>$</code>
              . For a real one, start the server with a vendor’s key, such as <code>ANTHROPIC_API_KEY</code>{' '}
              or <code>OPENAI_API_KEY</code>, or name a local model, such as <code>ollama/qwen3</code>.
            </Notice>
          )}
          <Field label="Task">
            <textarea rows={4} required {...bound('task')} />
          </Field>
          <Field label="Agent’s name">
            <input required {...bound('name')} />
          </Field>
          <ModelField value={plan.model} onChange={(model) => setPlan({ ...plan, model })} />
          <Field label="Instructions" hint="Optional. They are its system prompt.">
            <textarea rows={2} {...bound('system')} />
          </Field>
          <Button kind="primary" type="submit" icon={Play}>
            Run the agent
          </Button>
        </Form>
        <section className="stack" aria-label="The same in code">
          <Tabs label="Language" tabs={LANGUAGES} selected={language} onSelect={setLanguage} />
          <Code text={PROGRAMS[language](plan, location.origin)} language={language.toLowerCase()} />
          <p className="muted">
            The same, with the official SDK. Set <code>CUTTLE_API_KEY</code> to the server’s key, or to{' '}
            <Link to="/keys">a new one</Link>.
          </p>
        </section>
      </div>
    </Page>
  );
}
