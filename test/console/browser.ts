import { mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { programPath, skipWithout } from '../support/programs.js';

const require = createRequire(import.meta.url);
const AXE = readFileSync(require.resolve('axe-core/axe.min.js'), 'utf8');
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
];
/** A folder for screenshots of every page that is reviewed, in light, dark and narrow. */
const SCREENSHOTS = process.env.CUTTLE_TEST_SCREENSHOTS;

export const skipBrowser = skipWithout('chromium');

export function launch() {
  const env = { PATH: process.env.PATH };
  return chromium.launch({ executablePath: programPath('chromium'), args: QUIET, env });
}

/** One Chromium for the tests of a file. */
export function useBrowser(cuttle) {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser.close());

  /** A page of a new profile. The test fails if it throws, breaks the content policy or asks another origin for anything. */
  async function visitor(otherOrigins: string[] = []) {
    const context = await browser.newContext({ baseURL: cuttle.url, viewport: { width: 1280, height: 800 } });
    context.setDefaultTimeout(30_000);
    const faults = [];
    context.on('weberror', (error) => faults.push(error.error().message));
    context.on(
      'console',
      (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()),
    );
    context.on(
      'request',
      (request) =>
        /^(data:|blob:)/.test(request.url()) ||
        [cuttle.url, ...otherOrigins].some((origin) => request.url().startsWith(`${origin}/`)) ||
        faults.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    return context.newPage();
  }

  /** Such a page, signed in as `key` through a link, and then at `path`. */
  async function open(path: string, key = cuttle.key, otherOrigins: string[] = []) {
    const page = await visitor(otherOrigins);
    const headers = { authorization: `Bearer ${key}` };
    await page.goto((await cuttle.raw('POST', '/v1/sign_in_links', { headers })).body.url);
    await page.getByRole('navigation', { name: 'Main' }).waitFor();
    await page.goto(path);
    return page;
  }
  return { visitor, open };
}

/** Waits for the new page. The old one may show the sign-in form first, and a `goto` would then race with its leaving. */
export function signOut(page: Page) {
  return Promise.all([page.waitForEvent('load'), page.getByRole('button', { name: 'Sign out' }).click()]);
}

/** The page's timers of this length never fire from now on, so a state that they would end lasts however slow the machine is. */
export function holdTimers(page: Page, milliseconds: number) {
  return page.evaluate((held) => {
    const { setTimeout } = window;
    window.setTimeout = (run, ms) => (ms === held ? 0 : setTimeout(run, ms));
  }, milliseconds);
}

/** Expects the page, once it has loaded, to pass axe, and to fit a phone. Contrast is checked in both themes. */
export async function review(page: Page, name: string) {
  const shoot = async (look: string) => {
    if (!SCREENSHOTS) return;
    mkdirSync(SCREENSHOTS, { recursive: true });
    await page.screenshot({ path: join(SCREENSHOTS, `${name}-${look}.png`) });
  };
  const violations = (options = {}) =>
    page.evaluate(async (given) => {
      const found = (await axe.run({ resultTypes: ['violations'], ...given })).violations;
      return found.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`));
    }, options);

  if (await page.evaluate(() => !('axe' in window))) await page.evaluate(AXE);
  // The word "Loading" fades in, and has too little contrast meanwhile.
  await page.locator('.state.loading').first().waitFor({ state: 'detached' });
  await shoot('light');
  expect(await violations(), name).toEqual([]);
  await page.emulateMedia({ colorScheme: 'dark' });
  await shoot('dark');
  expect(await violations({ runOnly: ['color-contrast'] }), `${name}, dark`).toEqual([]);
  await page.emulateMedia({ colorScheme: 'light' });

  const size = page.viewportSize();
  await page.setViewportSize({ width: 400, height: 800 });
  await shoot('narrow');
  const spills = () =>
    [document.body, document.querySelector('main')].some((box) => box.scrollWidth > box.clientWidth);
  await expect.poll(() => page.evaluate(spills), { message: `${name} is wider than a phone` }).toBe(false);
  await page.setViewportSize(size);
}
