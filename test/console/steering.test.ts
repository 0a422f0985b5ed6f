import { describe, expect, test } from 'vitest';
import { opening, script } from '../support/async-tools.js';
import { TOOLSET } from '../support/client.js';
import { bash, gate, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { childrenIn, delegate, doing, team } from '../support/team.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const ASKS = { tools: [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }] };
const PHONE = { width: 375, height: 667 };

describe.skipIf(skipBrowser)('a person at the console', () => {
  const cuttle = useDeployment();
  const { open, visitor } = useBrowser(cuttle);
  const button = (within, name) => within.getByRole('button', { name, exact: true });
  const say = async (page, words) => {
    await page.getByLabel('Message').fill(words);
    await page.keyboard.press('Enter');
  };
  /** The share of it that is on the screen, and not scrolled out of any box. */
  const inView = (locator) =>
    locator.evaluate(
      (element) =>
        new Promise((resolve) =>
          new IntersectionObserver(([{ intersectionRatio }]) => resolve(intersectionRatio)).observe(element),
        ),
    );

  test('starts a session with async tools, sees its script, and writes while a call needs approval', async () => {
    const agent = await cuttle.agent(
      opening(script("return tools.bash({ command: 'echo approved' })")),
      ASKS,
    );
    const page = await open(`/sessions?new=${agent.id}`);
    await page.getByLabel('First message').fill('Go.');
    await button(page, 'More options').click();
    await page.getByLabel('Async tools').check();
    await button(page, 'Start').click();
    await page.getByText(/^in script_\d+$/).waitFor();
    await say(page, 'Hello there');
    await expect.poll(() => page.getByText('Hello there', { exact: true }).count()).toBe(2);
    await review(page, 'session-script');
    await button(page, 'Approve').click();
    await page.getByText(/^script_\d+ finished$/).waitFor();
  });

  test('raises a budget where it was reached, and the refusal of a message goes with it', async () => {
    // The test model's output costs a cent a thousand tokens.
    const usage = {
      input_tokens: 0,
      output_tokens: 12_000,
      cache_read_input_tokens: 0,
      cache_creation_input_tokens: 0,
    };
    const conversation = await cuttle.converse(
      [{ calls: [bash('true')], usage }, { text: 'Went on.' }],
      {},
      { budget: { type: 'limit', max_list_cost: { amount: '10', currency: 'USD' } } },
    );
    await conversation.turn('Go.');
    const page = await open(`/sessions/${conversation.id}`);
    await page.getByText('spent $0.12 of its budget of $0.10').waitFor();
    await say(page, 'More.');
    expect(await page.getByRole('alert').innerText()).toBe(
      'This session has reached its budget. Raise that, and then send this.',
    );
    await review(page, 'session-budget');

    await page.getByLabel('New budget').fill('0.29');
    await button(page, 'Raise the budget').click();
    await page.getByText('Went on.').waitFor();
    await page.getByRole('alert').waitFor({ state: 'detached' });
    expect((await conversation.retrieve()).budget.max_list_cost.amount).toBe('29');
    expect(await page.getByLabel('Message').inputValue()).toBe('More.');
  });

  test('tells two children of one agent apart, and on a phone sees the one that is opened', async () => {
    const helper = await cuttle.agent(doing(bash('echo same')), { name: 'helper', ...ASKS });
    const { lead, session_id, eventsOf } = await team(cuttle, [helper]);
    const children = childrenIn(await lead(delegate('helper'), delegate('helper')));
    const page = await open(`/sessions/${session_id}`);
    const card = (name) => page.getByRole('group', { name: `Approval of bash for ${name}` });
    const transcript = (name) => page.getByRole('region', { name: `Transcript of ${name}` });
    for (const name of ['helper 1', 'helper 2']) {
      await card(name).getByText(`${name}: Allow bash to run?`).waitFor();
    }
    await review(page, 'session-children');
    await button(card('helper 2'), 'Approve').click();
    await transcript('tester').getByText('From helper 2').waitFor();
    const results = async (id) => ofType(await eventsOf(id), 'agent.tool_result').length;
    expect(await Promise.all(children.map(results))).toEqual([0, 1]);

    await page.getByRole('tab', { name: 'Timeline' }).click();
    for (const name of ['helper 1', 'helper 2']) await page.getByTitle(name, { exact: true }).waitFor();
    await page.getByRole('tab', { name: 'Transcript' }).click();

    await page.setViewportSize(PHONE);
    await button(page, 'helper 2').click();
    await expect.poll(() => inView(transcript('helper 2'))).toBeGreaterThan(0.99);
    await review(page, 'session-child');
    await page.goBack();
    await transcript('helper 2').waitFor({ state: 'detached' });
    await expect.poll(() => inView(transcript('tester'))).toBeGreaterThan(0.99);
  });

  test('on a phone, approves a long command, and goes back from a panel to the session', async () => {
    const command = Array.from({ length: 80 }, (_, line) => `echo line ${line}`).join('\n');
    const conversation = await cuttle.converse([{ calls: [bash(command)] }, { text: 'Ran it.' }], ASKS, {
      title: 'Long',
    });
    await conversation.turn('Go.');
    const page = await open('/sessions');
    await page.getByRole('link', { name: 'Long' }).click();
    await page.setViewportSize(PHONE);
    await page.getByText('Scroll to read it all').waitFor();
    for (const name of ['Approve', 'Deny', 'Send'])
      expect(await inView(button(page, name)), name).toBeGreaterThan(0.99);
    await review(page, 'session-long-call');
    await say(page, 'Wait.');
    expect(await page.getByRole('alert').innerText()).toMatch(
      /^The agent is waiting for an answer to a call\./,
    );
    await button(page, 'Approve').click();
    await page.getByText('Ran it.').waitFor();
    await page.getByRole('alert').waitFor({ state: 'detached' });
    await page.getByLabel('Message').clear();

    const panel = page.getByRole('complementary', { name: 'Selected event' });
    const inspect = () => page.getByRole('button', { name: 'Inspect event' }).last().click();
    await inspect();
    await button(panel, 'Previous event').click();
    await page.goBack();
    await panel.waitFor({ state: 'detached' });
    await inspect();
    await button(panel, 'Close the event').click();
    await panel.waitFor({ state: 'detached' });
    await page.goBack();
    await page.getByRole('table', { name: 'Sessions' }).waitFor();
  });

  test('sees an event that was missing, and the answer to a request, once they have come', async () => {
    const answer = gate();
    const conversation = await cuttle.converse([
      { text: ['Half ', 'done.'], midStream: () => answer.opened },
    ]);
    const log = async () => (await cuttle.client.get(`/v1/sessions/${conversation.id}/log`)).data;
    const page = await open(`/sessions/${conversation.id}?event=${(await log()).length}`);
    await page.getByText('This session has no event').waitFor();
    await say(page, 'Go.');
    await page.getByRole('tab', { name: 'Request' }).waitFor();
    await page.getByText('Half').waitFor();

    const { position } = ofType(await log(), 'span.model_request_start')[0];
    await page.goto(`/sessions/${conversation.id}?event=${position}`);
    await page.getByRole('tab', { name: 'Request' }).click();
    await page.getByText('No answer').waitFor();
    await page.route('**/events*', (route) =>
      route.request().method() === 'POST' ? route.abort() : route.fallback(),
    );
    await button(page, 'Interrupt').click();
    await page.getByRole('alert').waitFor();
    answer.open();
    await page.getByText('Answered', { exact: true }).waitFor();
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });

  test('signs in by a new link in the tab of a dead one, and is told if signing out fails', async () => {
    const page = await visitor();
    await page.goto('/sign-in#expired');
    await page.getByRole('alert').waitFor();
    await page.goto((await cuttle.raw('POST', '/v1/sign_in_links')).body.url);
    await page.getByRole('navigation', { name: 'Main' }).waitFor();

    await page.route('**/v1/sign_in', (route) => route.abort(), { times: 1 });
    await button(page, 'Sign out').click();
    const failure = page.getByRole('dialog', { name: 'Signing out failed' });
    await failure.getByText('The server cannot be reached.').waitFor();
    await review(page, 'sign-out-failed');
    await button(failure, 'Close').click();
    await button(page, 'Sign out').click();
    await page.getByLabel('API key').waitFor();
  });
});
