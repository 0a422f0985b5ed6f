import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json';
import { launch, skipBrowser } from '../console/browser.js';
import { reachingAllMirrors } from '../packages/mirrors.js';
import { linkTo } from '../previews/rig.js';
import { ownDeployment } from '../support/deployment.js';

const mainWith = (words: string) =>
  `document.querySelector('h1').textContent = '${words}'; import.meta.hot.accept();`;

test.skipIf(skipBrowser)(
  "Vite, with no config, reloads a preview's module when the agent edits it",
  async () => {
    const cuttle = await ownDeployment({ env: await reachingAllMirrors() });
    const networking = { type: 'limited', allow_package_managers: true };
    const { conversation, bash, call } = await cuttle.workbench({}, { networking });
    const write = (file_path: string, content: string) => call('write', { file_path, content });
    await write('index.html', '<h1></h1><input><script type="module" src="/main.js"></script>');
    await write('main.js', mainWith('Before'));
    const installed = await bash(
      `npm init -y && npm install --no-audit vite@${manifest.devDependencies.vite}`,
    );
    expect(installed.isError, installed.text).toBe(false);
    expect((await bash('npx vite', { run_in_background: true, wait_for: 'Local' })).text).toContain('5173');

    const browser = await launch();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const sockets = [];
    page.on('websocket', (socket) => sockets.push(new URL(socket.url()).host));
    const link = await linkTo(cuttle, conversation.id, { port: 5173 });
    await Promise.all([
      page.waitForEvent('console', (line) => line.text() === '[vite] connected.'),
      page.goto(link),
    ]);
    await page.getByText('Before').waitFor();
    await page.getByRole('textbox').fill('typed');

    await write('main.js', mainWith('After'));
    await page.getByText('After').waitFor();
    expect(await page.getByRole('textbox').inputValue(), 'the page was not loaded again').toBe('typed');
    expect(sockets).toEqual([new URL(link).host]);
  },
);
