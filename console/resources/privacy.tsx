// How the console shows a private vault, and a session or a deployment that holds one.

import { type ReactNode, use } from 'react';
import type { Actor } from '../../src/wire/actors.js';
import { isOpenTo } from '../../src/wire/owners.js';
import type { Privacy } from '../../src/wire/privacy.js';
import { Locked, useAccess } from '../api/queries.js';
import { Badge } from '../ui/labels.js';
import { Notice } from '../ui/states.js';

export function OnlyFor({ owner, children }: { owner: Actor | undefined; children: ReactNode }): ReactNode {
  return <Locked value={!isOpenTo(useAccess().actor, owner)}>{children}</Locked>;
}

/** For what stops or removes a thing, which an admin may do whoever owns it. */
export function AlsoForAdmins({ children }: { children: ReactNode }): ReactNode {
  const { isAdmin } = useAccess();
  return <Locked value={use(Locked) && !isAdmin}>{children}</Locked>;
}

export function PrivateBadge({ owner }: { owner: Actor | undefined }): ReactNode {
  const { actor } = useAccess();
  return owner && <Badge>Private to {owner.id === actor?.id ? 'you' : owner.name}</Badge>;
}

export function WhyReadOnly({ privacy, noun }: { privacy: Privacy | undefined; noun: string }): ReactNode {
  if (!use(Locked) || !privacy) return null;
  return (
    <Notice>
      This {noun} is read-only for you. It holds the vault {privacy.vault_name}, which is private to{' '}
      {privacy.owner.name}.
    </Notice>
  );
}
