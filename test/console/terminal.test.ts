import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)("a session's terminal", () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  test('runs a shell that follows the window and outlasts another tab, and its recording can be read', async () => {
    const { bash, conversation } = await cuttle.workbench();
    const page = await open(`/sessions/${conversation.id}`);
    await page.getByRole('tab', { name: 'Terminal' }).click();
    await page.getByRole('button', { name: 'Open a terminal' }).click();
    await page.getByText('Connected, and recorded.').waitFor();
    const enter = (line: string) => page.keyboard.insertText(line).then(() => page.keyboard.press('Enter'));
    await enter(String.raw`echo by hand > note; printf '\e[38;2;255;200;100m%s\e[0m\n' amber$((6 * 7))`);
    // A row that is drawn again has new elements, and the old ones have no style.
    const amber = (name) =>
      page.getByText('amber42').evaluate((span, name) => getComputedStyle(span)[name], name);
    await expect.poll(() => amber('color')).toBe('rgb(255, 200, 100)');
    await expect.poll(() => amber('fontFamily')).toContain('monospace');
    await review(page, 'terminal');

    await page.getByRole('tab', { name: 'Transcript' }).click();
    await page.getByRole('tab', { name: 'Terminal' }).click();
    await page.locator('.screen').click();
    await enter('wide=$(stty size); echo measured$((1 + 1))');
    await page.getByText('measured2').waitFor();
    await page.setViewportSize({ width: 1000, height: 700 });
    await enter('until [ "$(stty size)" != "$wide" ]; do sleep 0.05; done; echo resized$((1 + 1))');
    await page.getByText('resized2').waitFor();
    await enter('exit 5');
    await page.getByText('The shell ended with exit code 5.').waitFor();
    expect((await bash('cat note')).text).toBe('by hand');

    await page.getByRole('button', { name: 'Close the terminal' }).click();
    await page.locator('.visits').getByText('The admin key').waitFor();
    await page.getByRole('button', { name: 'Show' }).click();
    await page.getByText('resized2').waitFor();
    await review(page, 'terminal-recording');
  });
});
