import { describe, expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { bash, forever, gate, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { png } from '../support/media.js';
import { ASK, delegate, doing, team } from '../support/team.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const PIXEL = png(1, 1).toString('base64');
const MARKUP = '<img src="http://127.0.0.1:1/a" onerror="alert(1)"><script>alert(1)</script>';

describe.skipIf(skipBrowser)("a session's page", () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);
  const transcript = (page, name = 'tester') => page.getByRole('region', { name: `Transcript of ${name}` });
  const belowView = (page) =>
    transcript(page).evaluate((box) => Math.floor(box.scrollHeight - box.scrollTop - box.clientHeight));
  const say = async (page, words) => {
    await page.getByLabel('Message').fill(words);
    await page.keyboard.press('Enter');
  };

  test('streams Markdown, diffs, images and folded output, and runs nothing that anyone wrote', async () => {
    const half = gate();
    const edit = { file_path: 'a.py', old_string: 'x = 1', new_string: 'x = 2' };
    const hostile = `${MARKUP}\n\n![pixel](http://127.0.0.1:1/b) [link](javascript:alert(1)) &amp;`;
    const { id } = await cuttle.converse(
      [
        {
          text: ['A **bold** ', 'start.'],
          midStream: () => half.opened,
          calls: [
            bash(`echo 'x = 1' > a.py; echo ${PIXEL} | base64 -d > a.png; seq 100`),
            { name: 'edit', input: edit },
            { name: 'read', input: { file_path: 'a.png' } },
          ],
        },
        { text: `${hostile}\n\n\`\`\`py\ndef f(): pass\n\`\`\`` },
      ],
      {},
      { title: MARKUP },
    );
    const page = await open(`/sessions/${id}`);
    await page.getByText('Nothing has been said yet').waitFor();
    await say(page, MARKUP);
    const shown = transcript(page);
    await shown.locator('[aria-busy] strong', { hasText: 'bold' }).waitFor();
    half.open();

    await shown.locator('.hljs-keyword', { hasText: 'def' }).waitFor();
    expect(await shown.locator('.diff span').allInnerTexts()).toEqual(['- x = 1\n', '+ x = 2\n']);
    await expect
      .poll(() => shown.locator('img').evaluateAll((all) => all.map((each) => each.naturalWidth)))
      .toEqual([1]);
    expect(await shown.innerText()).toContain(MARKUP);
    expect(await shown.getByRole('link').allInnerTexts()).toEqual(['http://127.0.0.1:1/a', '[Image: pixel]']);
    expect(await page.getByRole('heading', { level: 1 }).innerText()).toBe(MARKUP);
    await review(page, 'session');
    expect(await shown.innerText()).not.toMatch(/99\s+100/);
    await shown.getByRole('button', { name: 'Show all 100 lines' }).click();
    await shown.getByText(/99\s+100/).waitFor();

    await page.getByRole('tab', { name: 'Details' }).click();
    await page.getByText('No files').waitFor();
    await review(page, 'session-details');
    await page.getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click();
    await page.getByText('No sessions yet').waitFor();
  });

  test('approves, denies, answers a custom tool and interrupts, and the list says what is awaited', async () => {
    const asks = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };
    const conversation = await cuttle.converse(
      [
        { calls: [bash('echo one'), bash('echo two # \u202e'), { name: 'ask', input: { about: 'tides' } }] },
        { text: ['Thinking ', 'aloud'], midStream: forever },
      ],
      { tools: [asks, ASK] },
      { title: 'Tides' },
    );
    const page = await open('/sessions');
    const row = page.getByRole('row', { name: 'Tides' });
    await row.getByText('a message').waitFor();
    await conversation.turn('Go.');
    await row.getByText('an approval').waitFor();
    await review(page, 'sessions');
    await page.getByLabel('Status').selectOption('running');
    await page.getByRole('link', { name: 'Show them all' }).click();
    await row.getByRole('link').click();

    const card = (words) => page.getByRole('group').filter({ hasText: words });
    await card('tides').waitFor();
    await expect.poll(() => belowView(page)).toBe(0);
    await review(page, 'session-asking');
    await card('echo one').getByRole('button', { name: 'Approve' }).click();
    await card('echo two # <U+202E>').getByLabel('Reason to deny').fill('Not that.');
    await page.keyboard.press('Enter');
    // As a card goes, the next takes its place, and drops clicks for a moment.
    await card('echo').first().waitFor({ state: 'detached' });
    await card('tides').getByLabel('Result').fill('High at noon.');
    await card('tides').getByRole('button', { name: 'Send result' }).click();
    await transcript(page).getByText('Thinking').waitFor();
    expect(JSON.stringify(conversation.requests()[1].messages.at(-1))).toMatch(
      /one.*Not that\..*High at noon\./,
    );

    await say(page, 'And then?');
    await page.getByText('Queued').waitFor();
    await page.getByRole('button', { name: 'Interrupt' }).click();
    await transcript(page).getByText('Interrupted').waitFor();
  });

  test('shows Markdown that is hard to parse whole, and keeps a draft and the agent that was asked for', async () => {
    const nested = `${'- '.repeat(10_000)}deepest`;
    const conversation = await cuttle.converse([
      { text: nested },
      { text: `${'|a'.repeat(200)}\n${'|-'.repeat(200)}\n${'x\n'.repeat(50)}widest` },
      { text: '- [x] main.py\n\n|a|\n|-|\n|b|' },
    ]);
    for (const words of ['One.', 'Two.', 'Three.']) await conversation.turn(words);
    const page = await open(`/sessions/${conversation.id}`);
    await transcript(page)
      .getByText(/x\s+widest$/)
      .waitFor();
    await transcript(page)
      .getByText(/- deepest$/)
      .waitFor();
    await transcript(page).getByRole('cell', { name: 'b' }).waitFor();
    expect(await transcript(page).getByRole('listitem').innerHTML()).toBe('☑ main.py');

    await page.getByLabel('Message').fill('Unsent');
    await page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name: 'Sessions' }).click();
    await page.getByLabel('Agent').waitFor();
    await page.goBack();
    expect(await page.getByLabel('Message').inputValue()).toBe('Unsent');

    await page.goto('/sessions?new=agent_gone');
    expect(await page.getByRole('dialog').getByLabel('Agent').inputValue()).toBe('');
  });

  test('shows threads side by side', async () => {
    const helper = await cuttle.agent(doing(bash('echo from the child')), { name: 'helper' });
    const { lead, session_id } = await team(cuttle, [helper]);
    const page = await open(`/sessions/${session_id}`);
    await lead(delegate('helper', 'Look into it.'));
    await page.getByRole('group', { name: 'Threads' }).getByRole('button', { name: 'helper' }).click();
    await transcript(page, 'helper').getByText('echo from the child').waitFor();
    await transcript(page).getByText('From helper').waitFor();
    await review(page, 'session-threads');
  });

  const numbered = (from, count) =>
    Array.from({ length: count }, (_, index) => message(`Line ${from + index}.`));

  async function longSession() {
    const conversation = await cuttle.converse();
    await conversation.send(...numbered(0, 600));
    await conversation.until();
    const page = await open(`/sessions/${conversation.id}`);
    const shown = transcript(page);
    const line = (number) => shown.getByText(`Line ${number}.`, { exact: true });
    await line(599).waitFor();
    return { conversation, page, shown, line };
  }

  async function findLine(page, number) {
    await page.getByRole('button', { name: 'Find in this session' }).click();
    await page.getByLabel('Words').fill(`line ${number}`);
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: `Line ${number}.` }).click();
  }

  /** Scrolls to an edge of what is loaded, and holds back the page beyond it. Gives what lets that page in. */
  async function holdPageBeyond(page, edge: 'top' | 'bottom') {
    const [shown, answer] = [transcript(page), gate()];
    const height = () => shown.evaluate((box) => box.scrollHeight);
    let isAsked = false;
    await page.route(edge === 'top' ? /\/log\?from=0&.*order=desc/ : /\/log\?from=.*order=asc/, (route) => {
      isAsked = true;
      return answer.opened.then(() => route.continue());
    });
    const scroll = () => shown.evaluate((box, top) => box.scrollTo(0, top), edge === 'top' ? 0 : 1e6);
    await expect.poll(() => scroll().then(() => isAsked)).toBe(true);
    return async () => {
      const before = await height();
      answer.open();
      await expect.poll(height).toBeGreaterThan(before + 5000);
    };
  }

  /** As on a busy machine, the page gets no frame, and no news of its own scrolling, until the result is called. */
  async function holdFrames(page) {
    const resume = await page.evaluateHandle(() => {
      const [request, waiting, held] = [requestAnimationFrame, [], new AbortController()];
      window.requestAnimationFrame = (callback) => -waiting.push(callback);
      addEventListener('scroll', (event) => event.stopPropagation(), { capture: true, signal: held.signal });
      return () => {
        held.abort();
        window.requestAnimationFrame = request;
        document.querySelector('.transcript > section').dispatchEvent(new Event('scroll'));
        for (const callback of waiting) request(callback);
      };
    });
    return () => resume.evaluate((run) => run());
  }

  test('a page of the transcript that arrives late takes nobody from where they were going', async () => {
    const { page, shown, line } = await longSession();
    await findLine(page, 321);
    await line(321).waitFor();

    const letEarlierIn = await holdPageBeyond(page, 'top');
    const resume = await holdFrames(page);
    await findLine(page, 321);
    await letEarlierIn();
    await resume();
    await line(321).waitFor();

    const letLastIn = await holdPageBeyond(page, 'bottom');
    await expect
      .poll(() => shown.evaluate((box) => box.scrollTo(0, 1e6)).then(() => line(420).count()))
      .toBe(1);
    await letLastIn();
    await line(421).waitFor();
    expect(await belowView(page)).toBeGreaterThan(5000);
  });

  test('holds only a part of a long session, reaches the rest, and misses nothing across a crash', async () => {
    const { conversation, page, shown, line } = await longSession();
    expect(await shown.getByRole('article').count()).toBeLessThan(40);
    await expect.poll(() => shown.evaluate((box) => box.scrollTo(0, 0)).then(() => line(0).count())).toBe(1);

    await findLine(page, 321);
    await line(321).waitFor();
    await page.getByRole('button', { name: 'Latest' }).click();
    await line(599).waitFor();
    await shown.press('Home');
    await line(0).waitFor();
    await shown.press('End');
    await line(599).waitFor();

    await page.route('**/log/stream*', (route) => route.abort());
    await cuttle.server.stop('SIGKILL');
    await page.getByText('Reconnecting').waitFor();
    await cuttle.server.start();
    await conversation.open();
    await conversation.send(...numbered(600, 3));
    await conversation.until();
    await page.unrouteAll();
    await line(602).waitFor();
    const lines = (await shown.innerText()).match(/Line \d+/g).slice(-4);
    expect(lines).toEqual(['Line 599', 'Line 600', 'Line 601', 'Line 602']);
  });
});
