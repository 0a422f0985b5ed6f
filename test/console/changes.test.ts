import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { logOf, obey, run } from '../forks/forking.js';
import { patchOf } from '../inspection/changes.js';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const MARKUP = '<img src=x onerror=alert(1)>';

describe.skipIf(skipBrowser)('the Changes tab', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  test('shows the diffs between two events, saves the patch, and pages through thousands of files', async () => {
    const session = await cuttle.converse(obey, {}, { title: 'Tidy the report' });
    await run(session, 'seq 20 > list.txt; echo hello > old.md; echo dist > .gitignore; echo go > run.sh');
    await run(
      session,
      `sed -i '9s/.*/${MARKUP}/' list.txt; mv old.md new.md; chmod +x run.sh; mkdir dist; touch dist/a; head -c 99 /dev/zero > data.bin`,
    );
    const page = await open(`/sessions/${session.id}`);
    await page.getByRole('tab', { name: 'Changes' }).click();
    await page.getByText('5 files changed in /workspace').waitFor();

    const [, { id: from }] = await logOf(session, { types: 'user.message' });
    await page.getByRole('combobox', { name: /^From/ }).selectOption(from);
    await page.getByRole('button', { name: 'old.md → new.md' }).waitFor();
    await page.getByRole('button', { name: 'list.txt +1 −1 modified' }).waitFor();
    expect(await page.locator('.diff .added').textContent()).toBe(`+ ${MARKUP}\n`);
    await page.getByText('git ignores them: dist/').waitFor();
    await review(page, 'changes');
    const [saved] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: 'Download the patch' }).click(),
    ]);
    expect(await buffer(await saved.createReadStream())).toEqual(await patchOf(session, { from }));

    await run(session, 'mkdir many; for n in $(seq 2000); do echo $n > many/$n; done');
    await page.getByText('2,004 files changed').waitFor();
    const rows = page.getByRole('list', { name: 'Changed files' }).locator('li');
    expect(await rows.count()).toBe(200);
    await page.getByText('Show more').click();
    await rows.nth(399).waitFor();
  });
});
