import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { NewKey } from '../../src/catalog/keys.js';
import type { Identity } from '../../src/wire/access.js';
import { api, signInByKey } from '../api/client.js';
import { Problem } from '../ui/states.js';

async function switchTo(workspace_id: string): Promise<void> {
  const { key } = await api.post<NewKey>('/v1/sign_in/switch', { body: { workspace_id } });
  await signInByKey(key);
  // Drafts, and all that was read, belong to the other workspace.
  sessionStorage.clear();
  location.assign('/');
}

/** Who is signed in, and their workspace, which they can change if they have several. */
export function SignedInPerson({ actor, workspaces, workspace_id }: Identity): ReactNode {
  const { mutate, error, isPending } = useMutation({ mutationFn: switchTo });
  if (actor.type !== 'user') return null;
  return (
    <div className="person">
      <strong className="truncate" title={actor.name}>
        {actor.name}
      </strong>
      {workspaces.length > 1 ? (
        <select
          aria-label="Your workspace"
          value={workspace_id}
          disabled={isPending}
          onChange={({ target }) => mutate(target.value)}
        >
          {workspaces.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      ) : (
        <span className="truncate muted">{workspaces[0]?.name}</span>
      )}
      <Problem error={error} />
    </div>
  );
}
