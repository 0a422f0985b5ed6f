import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launch, review, skipBrowser } from '../console/browser.js';
import { ownDeployment } from '../support/deployment.js';
import { linkTo, sessionWithApp } from './rig.js';

/** Runs in a preview's page, and asks for `target` in each way that a page can. Gives what it could read. */
async function reachFor(target: string) {
  const read = [];
  const loaded = (tag, attributes) =>
    new Promise((done) =>
      document.body.append(
        Object.assign(document.createElement(tag), { ...attributes, onload: done, onerror: done }),
      ),
    );
  for (const init of [
    {},
    { headers: { 'x-cuttle-proof': '' } },
    { method: 'POST', mode: 'no-cors', body: '{}' },
  ])
    read.push(
      await fetch(target, { credentials: 'include', ...init }).then(
        (answer) => answer.text(),
        () => '',
      ),
    );
  for (const tag of ['img', 'script', 'iframe']) await loaded(tag, { src: target });
  const socket = new WebSocket(target.replace('http', 'ws'));
  read.push(
    await new Promise((done) =>
      Object.assign(socket, { onopen: () => done('socket'), onerror: () => done('') }),
    ),
  );
  return read.filter(Boolean);
}

describe.skipIf(skipBrowser)('in Chromium', () => {
  let browser;
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser.close());

  async function consoleAt(cuttle, host: string) {
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    const page = await context.newPage();
    const link = new URL((await cuttle.raw('POST', '/v1/sign_in_links')).body.url);
    link.hostname = host;
    await page.goto(link.href);
    await page.getByRole('navigation', { name: 'Main' }).waitFor();
    return { context, page, origin: link.origin };
  }

  test("a session's page has a link for as long as the port is listened on", async () => {
    const cuttle = await ownDeployment();
    const { conversation, bash } = await cuttle.workbench();
    const { context, page, origin } = await consoleAt(cuttle, 'localhost');
    await page.goto(`${origin}/sessions/${conversation.id}`);
    await page.getByRole('heading', { name: 'Untitled session' }).waitFor();
    const tab = page.getByRole('tab', { name: 'Transcript' });
    const place = await tab.boundingBox();
    // It begins to listen after its call has ended, and prints nothing.
    const serve = `http.createServer((_, r) => r.end("Hello", () => process.exit())).listen(3000)`;
    await bash(`(sleep 0.5; node -e '${serve}') > /dev/null 2>&1 &`);

    const button = page.getByRole('button', { name: 'Open port 3000' });
    await button.waitFor();
    expect(await tab.boundingBox(), 'the tabs hold still').toEqual(place);
    await review(page, 'session-ports');
    const [preview] = await Promise.all([context.waitForEvent('page'), button.click()]);
    await preview.getByText('Hello').waitFor();
    expect(preview.url()).toMatch(/^http:\/\/3000-\w+\.localhost:\d+\/$/);
    expect(await preview.evaluate(() => window.opener)).toBe(null);
    await button.waitFor({ state: 'detached' });
    await preview.reload();
    await preview.getByText('Nothing listens on port 3000').waitFor();
  });

  test.each([
    ['by default', undefined, 'localhost'],
    ['where the console and all previews are one site', 'team.localhost', 'cuttle.team.localhost'],
  ])(
    "%s, a preview's page gets nothing of the console, the API or another preview",
    async (_, domain, host) => {
      const cuttle = await ownDeployment({ env: { CUTTLE_PREVIEW_DOMAIN: domain } });
      const { context, page, origin } = await consoleAt(cuttle, host);
      const open = async ({ id }) => {
        const tab = await context.newPage();
        await tab.goto(await linkTo(cuttle, id));
        await tab.getByText('The app on 8000').waitFor();
        return tab;
      };
      const seenBy = (tab) => tab.evaluate(async () => (await fetch('/seen')).json());
      const other = await sessionWithApp(cuttle);
      const [hostile, victim] = [await open(await sessionWithApp(cuttle)), await open(other)];
      const target = `${victim.url()}ridden`;

      const api = ['agents', `sessions/${other.id}/archive`, `sessions/${other.id}/ports/watch`];
      for (const url of [...api.map((path) => `${origin}/v1/${path}`), `${origin}/`, target])
        expect(await hostile.evaluate(reachFor, url), url).toEqual([]);
      expect((await other.conversation.retrieve()).archived_at).toBe(null);
      const framed = hostile
        .frames()
        .slice(1)
        .map((frame) => frame.url());
      expect(framed.filter((url) => url === `${origin}/` || url === target)).toEqual([]);
      const registered = hostile.evaluate(() => navigator.serviceWorker.register('/worker.js'));
      await expect(registered).rejects.toThrow('403');

      expect(await hostile.evaluate(() => document.cookie)).toBe('');
      expect(await hostile.evaluate(async () => (await fetch('/v1/agents')).text())).toContain('The app');
      const secrets = (await context.cookies()).map(({ value }) => value);
      expect(secrets).toHaveLength(3);
      const received = JSON.stringify(await seenBy(hostile));
      for (const secret of secrets) expect(received).not.toContain(secret);

      await hostile.evaluate((parent) => {
        // biome-ignore lint/suspicious/noDocumentCookie: This is how a page would do it.
        document.cookie = `cuttle_preview=tossed; Domain=${parent}; Path=/seen`;
      }, domain ?? 'localhost');
      await hostile.evaluate((url) => location.assign(url), target);
      await hostile.getByText('Another page sent you here').waitFor();
      expect((await seenBy(victim)).map(({ url }) => url)).not.toContain('/ridden');
      await hostile.getByRole('link', { name: 'Go on' }).click();
      await hostile.getByText('The app on 8000').waitFor();
      await page.reload();
      await page.getByRole('navigation', { name: 'Main' }).waitFor();
    },
  );
});
