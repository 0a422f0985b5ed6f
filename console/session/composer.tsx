import { useMutation, useQuery } from '@tanstack/react-query';
import { ArrowUp, Square } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useEffect, useRef } from 'react';
import { api } from '../api/client.js';
import { type Draft, useDraft } from '../pickers/draft.js';
import { promptOf } from '../pickers/prompt.js';
import { AttachButton, Attachments, DropZone, useUploads } from '../pickers/uploads.js';
import { Button } from '../ui/button.js';
import { Form } from '../ui/form.js';
import { useKeys } from '../ui/keys.js';
import { Problem } from '../ui/states.js';
import { Content } from './content.js';
import { asTyped, Said } from './entry.js';

const { sessions } = api.beta;
const { events } = sessions;

async function sendWithFiles(sessionId: string, draft: Draft): Promise<void> {
  const { environment_id, resources } = await sessions.retrieve(sessionId);
  const prompt = await promptOf(draft, { environmentId: environment_id, isNew: false });
  // A try that failed may have mounted some.
  const mounted = resources.map(({ mount_path }) => mount_path);
  for (const mount of prompt.mounts)
    if (!mounted.includes(mount.mount_path)) await sessions.resources.add(sessionId, mount);
  await events.send(sessionId, { events: prompt.events });
}

interface ComposerProps {
  sessionId: string;
  isBusy: boolean;
  onSent(): void;
}

export function Composer({ sessionId, isBusy, onSent }: ComposerProps): ReactNode {
  const draft = useDraft(sessionId);
  const uploads = useUploads(draft.attach);
  const field = useRef<HTMLTextAreaElement>(null);
  const interrupt = useMutation({
    mutationFn: () => events.send(sessionId, { events: [{ type: 'user.interrupt' }] }),
  });
  // Once the turn is over, it does not matter that interrupting it failed.
  useEffect(() => (isBusy ? interrupt.reset : undefined), [isBusy, interrupt.reset]);
  useKeys((key) => {
    if (key === '/') field.current?.focus();
    return key === '/';
  });

  const send = async (): Promise<void> => {
    const { text, files } = draft;
    if (files.length > 0) await sendWithFiles(sessionId, draft);
    else if (text.trim() === '') return;
    else
      await events.send(sessionId, { events: [{ type: 'user.message', content: [{ type: 'text', text }] }] });
    draft.clear();
    onSent();
  };
  const onKeyDown = (event: KeyboardEvent<HTMLTextAreaElement>): void => {
    if (event.key === 'Escape') event.currentTarget.blur();
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  };
  return (
    <Form onSubmit={send}>
      <Problem error={interrupt.error} />
      <DropZone uploads={uploads}>
        <Attachments uploads={uploads} files={draft.files} onRemove={draft.detach} />
        <div className="composer">
          <textarea
            ref={field}
            aria-label="Message"
            placeholder="Write to the agent"
            rows={1}
            value={draft.text}
            onChange={(event) => draft.write({ text: event.target.value })}
            onKeyDown={onKeyDown}
          />
          <AttachButton uploads={uploads} isBrief />
          {isBusy && (
            <Button icon={Square} onClick={() => interrupt.mutate()}>
              Interrupt
            </Button>
          )}
          <Button kind="primary" type="submit" icon={ArrowUp}>
            Send
          </Button>
        </div>
      </DropZone>
    </Form>
  );
}

/** Messages that the server has taken and the agent has not. `taken` changes whenever it takes one. */
export function Queued({ sessionId, taken }: { sessionId: string; taken: string | undefined }): ReactNode {
  const { data = [] } = useQuery({
    queryKey: ['queued', sessionId, taken],
    queryFn: async () =>
      (await events.list(sessionId, { order: 'desc', limit: 5, types: ['user.message'] })).data,
    gcTime: 0,
  });
  return data.toReversed().map(
    (event) =>
      event.type === 'user.message' &&
      event.processed_at === null && (
        <Said key={event.id} by="Queued">
          <Content blocks={event.content} show={asTyped} />
        </Said>
      ),
  );
}
