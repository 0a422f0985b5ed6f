import { ShieldCheck } from 'lucide-react';
import type { ReactNode } from 'react';
import { Page } from '../ui/page.js';
import { Empty } from '../ui/states.js';

/** In place of a page that this browser's role does not open. */
export function AdminsOnly({ title }: { title: string }): ReactNode {
  return (
    <Page title={title}>
      <Empty icon={ShieldCheck} title={`Only an admin manages ${title.toLowerCase()}`}>
        Sign in with an admin key, or ask someone who has one.
      </Empty>
    </Page>
  );
}
