// web_search, on each engine.

import { describe, expect, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { routeModels } from '../../src/model/providers/providers.js';
import { text } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { REACHING, UNLISTED_HOST, upstream } from '../support/upstream.js';
import { configured, fetching, sideRequests } from './web.js';

const searching = (query) => ({ name: 'web_search', input: { query } });
const sources = ({ content }) => content.map(({ source }) => source);
const block = (source, title, passage) => ({ type: 'search_result', source, title, content: text(passage) });
const error = (why) => ({ isError: true, text: expect.stringContaining(why) });
const searchesOf = async (conversation) =>
  (await conversation.retrieve()).usage.server_tool_use.web_search_requests;
const located = (country) => ({ user_location: { type: 'approximate', country } });

/** A server whose engine gives each query its entry in `answers`: a status, a body, or JSON. The engine's host is not listed. */
async function withEngine(engine, path, answers, env = {}) {
  const service = await upstream(
    ({ url }, response) => {
      const answer = answers[new URLSearchParams(url.split('?')[1]).get('q')];
      if (typeof answer === 'number') response.statusCode = answer;
      return typeof answer === 'string' ? answer : JSON.stringify(answer);
    },
    { host: UNLISTED_HOST },
  );
  const config = { web_search: { engine, url: service.url + path } };
  return { service, cuttle: await ownDeployment({ env: { ...REACHING, ...env }, config }) };
}

describe('SearXNG', () => {
  test('its hits reach the model as search results, are counted, and can be fetched', async () => {
    const site = await upstream(() => 'High at noon.');
    const results = [
      { url: `${site.url}/tides`, title: 'Tides', content: 'Twice a day.', engine: 'wikipedia' },
      { url: 'https://example.org/', title: '', content: ' ' },
      { url: null, title: 'An answer with no page' },
      { url: 'magnet:?xt=1', title: 'A torrent' },
    ];
    const { cuttle, service } = await withEngine('searxng', '/searx/', { 'tides & moon': { results } });
    const { run, conversation } = await cuttle.workbench(configured('web_fetch', { url_sources: {} }));
    const [found] = await run(searching('tides & moon'));
    const blocks = [
      block(`${site.url}/tides`, 'Tides', 'Twice a day.'),
      block('https://example.org/', 'https://example.org/', 'https://example.org/'),
    ];
    expect(found).toMatchObject({ isError: false, content: blocks });
    expect(conversation.requests().at(-1).messages.at(-1).content[0].content).toEqual(blocks);
    expect(service.received).toMatchObject([{ url: '/searx/search?q=tides+%26+moon&format=json' }]);
    expect(await searchesOf(conversation)).toBe(1);
    expect((await run(fetching(`${site.url}/tides`)))[0].text).toContain('High at noon.');
  });

  test('hits that a list or the environment forbids are left out, before the ten best are taken', async () => {
    const ads = Array.from({ length: 12 }, (_, n) => `https://ads.example.org/${n}`);
    const [blog, shop] = ['https://www.example.com/blog/1', 'https://example.com/shop'];
    const results = [...ads, blog, shop].map((url) => ({ url, title: 'A page' }));
    const { cuttle } = await withEngine('searxng', '', { q: { results } });
    const search = async (options, networking = undefined) =>
      (await cuttle.workbench(configured('web_search', options), { networking })).call('web_search', {
        query: 'q',
      });

    expect(sources(await search({}))).toEqual(ads.slice(0, 10));
    expect(sources(await search({ blocked_domains: ['example.org'] }))).toEqual([blog, shop]);
    expect(sources(await search({ allowed_domains: ['example.com/blog'] }))).toEqual([blog]);
    expect(sources(await search({}, { type: 'limited', allowed_hosts: ['example.com'] }))).toEqual([shop]);
    expect((await search({ allowed_domains: ['example.net'] })).text).toMatch(/^No results on the domains/);
  });

  test('a failure says what to do, is not taken for an empty result, and is not counted', async () => {
    const answers = {
      empty: { results: [] },
      forbidden: 403,
      html: '<html>Sign in</html>',
      blocked: { results: [], unresponsive_engines: [['google', 'CAPTCHA']] },
    };
    const { cuttle } = await withEngine('searxng', '/search', answers);
    const { run, conversation } = await cuttle.workbench();
    expect(await run(...[...Object.keys(answers), ' '].map(searching))).toMatchObject([
      { isError: false, text: 'No results.' },
      error('search.formats'),
      error('web_search.url'),
      error('did not answer'),
      error('query is required'),
    ]);
    expect(await searchesOf(conversation)).toBe(1);
  });
});

describe('Brave', () => {
  const KEY = 'brave-canary-key';
  const withBrave = (answers) =>
    withEngine('brave', '/res/v1/web/search', answers, { CUTTLE_SEARCH_API_KEY: KEY });

  test('it is sent the key, and a country only if it has that country', async () => {
    const results = [{ url: 'https://example.com/', title: 'Tides', description: 'Twice a day.' }];
    const { cuttle, service } = await withBrave({
      tides: { type: 'search', web: { results } },
      none: { type: 'search' },
    });
    const norway = await cuttle.workbench(configured('web_search', located('NO')));
    const iceland = await cuttle.workbench(configured('web_search', located('IS')));
    expect(await norway.run(searching('tides'))).toMatchObject([
      { content: [block('https://example.com/', 'Tides', 'Twice a day.')] },
    ]);
    expect(await iceland.run(searching('none'))).toMatchObject([{ text: 'No results.' }]);
    expect(service.received).toMatchObject(
      ['tides&count=20&text_decorations=false&country=NO', 'none&count=20&text_decorations=false'].map(
        (query) => ({
          url: `/res/v1/web/search?q=${query}`,
          headers: { 'x-subscription-token': KEY },
        }),
      ),
    );
  });

  test('the key is never shown, even if the engine echoes it', async () => {
    const { cuttle } = await withBrave({
      echo: {
        web: { results: [{ url: `https://example.com/${KEY}`, title: KEY, description: `Key ${KEY}` }] },
      },
      broken: KEY,
      refused: 422,
    });
    const { run, conversation } = await cuttle.workbench();
    expect(await run(...['echo', 'broken', 'refused'].map(searching))).toMatchObject([
      { content: [{ title: '*'.repeat(KEY.length) }] },
      error('not a list of results'),
      error('answered 422'),
    ]);
    const { stdout, stderr } = cuttle.server;
    expect(
      JSON.stringify([await conversation.history(), cuttle.model.requests, stdout, stderr]),
    ).not.toContain(KEY);
  });

  test('the server does not start without a key', async () => {
    await expect(ownDeployment({ config: { web_search: { engine: 'brave' } } })).rejects.toThrow(
      'CUTTLE_SEARCH_API_KEY',
    );
  });
});

describe("the provider's own search", () => {
  const cuttle = useDeployment({ config: { web_search: { engine: 'model' } } });
  const tides = { url: 'https://example.com/tides', title: 'Tides', cited: 'Twice a day.' };
  const usage = { input_tokens: 1_000_000 };
  const millionsUsed = async (conversation) =>
    Math.floor((await conversation.retrieve()).usage.input_tokens / 1e6);

  test('it is sent only the query and the options, and the passages that it cites become the results', async () => {
    const found = [
      tides,
      { url: 'https://example.com/moon', title: 'Moon' },
      { url: 'https://example.org/', title: 'Ad' },
    ];
    const requests = sideRequests(cuttle, () => ({
      searches: [found],
      text: 'They come twice a day.',
      usage,
    }));
    const options = { blocked_domains: ['example.org'], ...located('NO') };
    const { run, conversation } = await cuttle.workbench(configured('web_search', options));
    expect(await run(searching('tides'))).toMatchObject([
      {
        content: [
          block(tides.url, 'Tides', 'Twice a day.'),
          block('https://example.com/moon', 'Moon', 'Moon'),
        ],
      },
    ]);
    expect(requests).toMatchObject([
      {
        tools: [{ type: 'web_search_20250305', name: 'web_search', max_uses: 1, ...options }],
        messages: [{ role: 'user', content: 'tides' }],
      },
    ]);
    expect([await searchesOf(conversation), await millionsUsed(conversation)]).toEqual([1, 1]);
  });

  test('a second search that the provider refuses does not spoil the first', async () => {
    sideRequests(cuttle, () => ({ searches: [[tides], 'max_uses_exceeded'], text: 'Twice.' }));
    const { run, conversation } = await cuttle.workbench();
    expect((await run(searching('tides'))).map(sources)).toEqual([[tides.url]]);
    expect(await searchesOf(conversation)).toBe(1);
  });

  test('a search that fails or is never made is an error, whose tokens still count', async () => {
    const steps = {
      busy: { searches: ['too_many_requests'], text: 'I could not.', usage },
      known: { text: 'I know that already.', usage },
      disabled: { error: { status: 400, message: 'Web search is not enabled' } },
    };
    sideRequests(cuttle, ({ messages }) => steps[messages[0].content]);
    const { run, conversation } = await cuttle.workbench();
    expect(await run(...Object.keys(steps).map(searching))).toMatchObject(
      ['too_many_requests', 'made no search', 'not enabled'].map(error),
    );
    expect([await searchesOf(conversation), await millionsUsed(conversation)]).toEqual([0, 2]);
  });
});

test.each([{}, { engine: 'none' }])(
  'behind a gateway, web_search %j offers no such tool',
  async (web_search) => {
    const { run, conversation } = await (await ownDeployment({ config: { web_search } })).workbench();
    expect(await run(searching('tides'))).toMatchObject([error('no tool named web_search')]);
    const offered = conversation.requests()[0].tools.map(({ name }) => name);
    expect(offered.filter((name) => name.startsWith('web_'))).toEqual(['web_fetch']);
  },
);

test("Anthropic's own address is taken to have search, for every model but the script", () => {
  const { hasSearch } = routeModels({
    settings: { modelBaseUrl: 'https://api.anthropic.com' },
    config: configFrom({}),
  });
  expect(['claude-sonnet-5-5', 'scripted'].map(hasSearch)).toEqual([true, false]);
});
