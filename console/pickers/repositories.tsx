import type { BetaManagedAgentsGitHubRepositoryResourceParams } from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Button } from '../ui/button.js';
import { Picked, Picker, type PickerProps } from './picker.js';

export type RepositoryParams = BetaManagedAgentsGitHubRepositoryResourceParams;

export function RepositoryPicker({ value, onChange }: PickerProps<RepositoryParams>): ReactNode {
  return (
    <Picker label="Repositories" hint="Each is cloned into /workspace. The agent never sees a token.">
      {value.map((repository, index) => {
        const { url, checkout, authorization_token, mount_path } = repository;
        const change = (changes: Partial<RepositoryParams>): void =>
          onChange(value.with(index, { ...repository, ...changes }));
        return (
          <Picked
            key={index}
            name={`repository ${index + 1}`}
            onRemove={() => onChange(value.toSpliced(index, 1))}
          >
            <input
              className="whole"
              type="url"
              aria-label="Address"
              placeholder="https://github.com/owner/name"
              required
              value={url}
              onChange={({ target }) => change({ url: target.value })}
            />
            <input
              aria-label="Branch or commit"
              placeholder="Branch or commit"
              value={(checkout?.type === 'commit' ? checkout.sha : checkout?.name) ?? ''}
              onChange={({ target }) => change({ checkout: checkoutOf(target.value.trim()) })}
            />
            <input
              aria-label="Folder"
              placeholder="Folder (optional)"
              value={mount_path ?? ''}
              onChange={({ target }) => change({ mount_path: target.value || undefined })}
            />
            <input
              type="password"
              aria-label="Token"
              placeholder="Token, if private"
              autoComplete="new-password"
              value={authorization_token ?? ''}
              onChange={({ target }) => change({ authorization_token: target.value.trim() || undefined })}
            />
          </Picked>
        );
      })}
      <Button icon={Plus} onClick={() => onChange([...value, { type: 'github_repository', url: '' }])}>
        Add a repository
      </Button>
    </Picker>
  );
}

function checkoutOf(text: string): RepositoryParams['checkout'] {
  if (/^([\da-f]{40}|[\da-f]{64})$/i.test(text)) return { type: 'commit', sha: text };
  return text ? { type: 'branch', name: text } : undefined;
}
