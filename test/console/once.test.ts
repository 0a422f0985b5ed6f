import { describe, expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { all, bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { holdTimers, skipBrowser, useBrowser } from './browser.js';

const ASKS = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };

describe.skipIf(skipBrowser)('the console does a thing once', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);
  const button = (within, name) => within.getByRole('button', { name, exact: true });
  const eventsOf = async (id, type) => ofType(await all(cuttle.beta.sessions.events.list(id)), type);

  /** Presses a button whose POST to `path` is carried out, and whose reply never comes. */
  async function pressUnanswered(page, name, path) {
    let isLost = false;
    await page.route(`**${path}*`, async (route) => {
      if (isLost || route.request().method() !== 'POST') return route.fallback();
      isLost = true;
      await route.fetch();
      await route.abort();
    });
    await button(page, name).click();
    await page.getByText('this will not be done twice').waitFor();
  }

  test('when its reply is lost, whether it takes one request or several', async () => {
    const page = await open('/start');
    await page.getByLabel('Model').fill('scripted');
    await page.getByLabel('Task').fill('Hello.');
    await pressUnanswered(page, 'Run the agent', '/v1/sessions');
    await button(page, 'Run the agent').click();
    await page.getByLabel('Message').fill('Again.');
    const { agents, environments, sessions } = cuttle.beta;
    const made = await Promise.all([agents, environments, sessions].map((kind) => all(kind.list())));
    expect(made.map(({ length }) => length)).toEqual([1, 1, 1]);

    const sent = async () => (await eventsOf(made[2][0].id, 'user.message')).length;
    const sendDraft = async () => {
      await button(page, 'Send').click();
      await expect.poll(() => page.getByLabel('Message').inputValue()).toBe('');
    };
    await pressUnanswered(page, 'Send', '/events');
    await sendDraft();
    expect(await sent()).toBe(2);
    await page.getByLabel('Message').fill('Again.');
    await sendDraft();
    expect(await sent()).toBe(3);

    await page.goto(`/sessions/${made[2][0].id}?event=1`);
    await button(page, 'Fork from here').click();
    await pressUnanswered(page, 'Fork', '/fork');
    await button(page, 'Fork').click();
    await page.getByText('Forked from another session').waitFor();
    expect(await all(sessions.list())).toHaveLength(2);
  });

  test('when Approve is clicked twice, or someone else has just answered', async () => {
    const calls = ['one', 'two', 'three'].map((word) => bash(`echo ${word}`));
    const conversation = await cuttle.converse([{ calls }], { tools: [ASKS] });
    await conversation.turn('Go.');
    const [page, other] = [
      await open(`/sessions/${conversation.id}`),
      await open(`/sessions/${conversation.id}`),
    ];
    const card = (within, word) => within.getByRole('group', { name: 'Approval' }).filter({ hasText: word });
    // As a card goes, the next takes its place, and drops clicks for a moment.
    const goes = (word) =>
      Promise.all([page, other].map((each) => card(each, word).waitFor({ state: 'detached' })));
    const answers = [];
    page.on('request', (request) => request.method() === 'POST' && answers.push(request.postData()));

    await card(other, 'three').waitFor();
    await button(card(page, 'three'), 'Approve').click();
    await goes('three');
    await button(card(page, 'two'), 'Approve').hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    // A button is held for half a second, and the click must fall within that.
    await holdTimers(page, 500);
    await button(card(other, 'two'), 'Deny').click();
    await goes('two');
    await page.mouse.down();
    await page.mouse.up();
    expect(await button(card(page, 'one'), 'Approve').evaluate((each) => each.matches(':hover'))).toBe(true);

    await button(card(other, 'one'), 'Deny').click();
    await goes('one');
    expect(answers).toHaveLength(1);
  });
});
