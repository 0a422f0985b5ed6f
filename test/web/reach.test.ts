// Where web_fetch may go: domain lists, environments, private addresses and url_sources.

import { beforeEach, expect, test } from 'vitest';
import { filler, settings } from '../context/worker.js';
import { ofType, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { HOST, REACHING, UNLISTED_HOST, upstream } from '../support/upstream.js';
import { caseOf, configured, customTool, fetching, pretendWeb, report, sideRequests } from './web.js';

const web = await pretendWeb();
const cuttle = useDeployment({ env: { ...REACHING, ...web.env, NO_PROXY: `${HOST},${UNLISTED_HOST}` } });
beforeEach(() => void web.visited.splice(0));

const outcome = ({ text, isError }) => (isError ? (/url_not_allowed/.exec(text)?.[0] ?? text) : 'fetched');
const [YES, NO] = ['fetched', 'url_not_allowed'];

/** Fetches each URL, and expects what the table says. Gives the session's audit records. */
async function expectOutcomes(table, options, networking = undefined) {
  const { run, conversation } = await cuttle.workbench(configured('web_fetch', options), { networking });
  const urls = Object.keys(table);
  const results = await run(...urls.map(fetching));
  expect(Object.fromEntries(urls.map((url, index) => [url, outcome(results[index])]))).toEqual(table);
  const { body } = await cuttle.raw('GET', '/v1/audit_records');
  return body.data.filter(({ session_id, route }) => session_id === conversation.id && !route);
}

const hostsVisited = () => new Set(web.visited.map((url) => new URL(url).hostname));

test('allowed_domains covers a domain and its subdomains, in any case, and on every redirect', async () => {
  await expectOutcomes(
    {
      'http://docs.example.com/': YES,
      'http://V2.DOCS.example.com/': YES,
      'http://docs.example.com/?to=http://v2.docs.example.com/': YES,
      'http://example.com/': NO,
      'http://mydocs.example.com/': NO,
      'http://docs.example.com.example.org/': NO,
      'http://docs.example.com@example.org/': NO,
      'http://docs.example.com/?to=http://example.net/': NO,
    },
    { allowed_domains: ['Docs.Example.com'] },
  );
  expect(hostsVisited()).toEqual(new Set(['docs.example.com', 'v2.docs.example.com']));
});

test('blocked_domains holds for subdomains, other spellings and redirects', async () => {
  await expectOutcomes(
    {
      'http://example.com/': YES,
      'http://example.org/': NO,
      'http://ads.example.org:8080/': NO,
      'http://EXAMPLE.org./': NO,
      'http://ex%61mple.org/': NO,
      'http://example.com/?to=http://example.org/': NO,
    },
    { blocked_domains: ['example.org'] },
  );
  expect(hostsVisited()).toEqual(new Set(['example.com']));
});

test("a limited environment allows only its hosts, and the tool's lists narrow them", async () => {
  await expectOutcomes(
    {
      'http://example.com/': YES,
      'http://a.example.org/': YES,
      'http://www.example.com/': NO,
      'http://ads.example.org/': NO,
      'http://example.com/?to=http://example.net/': NO,
    },
    { blocked_domains: ['ads.example.org'] },
    { type: 'limited', allowed_hosts: ['example.com', '*.example.org'] },
  );
  expect(hostsVisited()).toEqual(new Set(['example.com', 'a.example.org']));
});

test('a refusal is audited, by the origin that was refused and without its path', async () => {
  const records = await expectOutcomes(
    { 'http://example.com/': YES, 'http://example.com/?to=http://example.org/private-path': NO },
    { blocked_domains: ['example.org'] },
  );
  expect(records).toMatchObject([
    {
      action: 'connection_refused',
      via: 'web_fetch',
      origin: 'http://example.org',
      reason: "example.org is in the tool's blocked_domains.",
    },
  ]);
  expect(JSON.stringify(records)).not.toContain('private-path');
});

test('a private address that the operator has not listed is refused, behind a redirect too', async () => {
  const unlisted = await upstream(undefined, { host: UNLISTED_HOST, tls: false });
  const listed = await upstream(
    (_, response) => void response.writeHead(307, { location: unlisted.url }).end(),
  );
  const records = await expectOutcomes({ [unlisted.url]: NO, [listed.url]: NO }, {});
  expect(listed.received).toHaveLength(1);
  expect(unlisted.received).toEqual([]);
  expect(records.map(({ origin }) => origin)).toEqual([unlisted.url, unlisted.url]);
});

const SOURCES = ['user', 'lookup', 'notes', 'page', 'nowhere'];
const at = (source) => `http://example.com/${source}`;
const tools = (type, ...names) => ({ type, tools: names.map((name) => ({ type: 'tool_reference', name })) });

/** Shows the model one URL in each source, has it fetch them all, and gives the sources whose URL it could fetch. */
async function fetchable(url_sources) {
  const index = `http://example.com/?say=${encodeURIComponent(at('page'))}`;
  const conversation = await cuttle.converse(
    [
      { calls: [{ name: 'lookup' }, { name: 'notes' }] },
      { calls: [fetching(index)] },
      { calls: SOURCES.map((source) => fetching(at(source))) },
    ],
    configured('web_fetch', { url_sources }, customTool('lookup'), customTool('notes')),
  );
  const uses = ofType(await conversation.turn(`Read ${at('user')} and ${index}`), 'agent.custom_tool_use');
  await conversation.send(
    ...uses.map(({ id, name }) => ({
      type: 'user.custom_tool_result',
      custom_tool_use_id: id,
      content: text(`${at(name)} ${index}`),
    })),
  );
  await conversation.until();
  return SOURCES.filter((source) => web.visited.includes(at(source))).join(' ');
}

test.each([
  [undefined, 'user lookup notes page nowhere'],
  [{}, 'user lookup notes page'],
  [{ user_input: 'none' }, 'lookup notes page'],
  [{ client_tool_results: 'none' }, 'user page'],
  [{ client_tool_results: tools('only', 'lookup') }, 'user lookup page'],
  [{ client_tool_results: tools('except', 'lookup') }, 'user notes page'],
  [{ server_tool_results: { type: 'none' } }, 'user lookup notes'],
  [{ server_tool_results: tools('only', 'web_search') }, 'user lookup notes'],
  [{ server_tool_results: tools('except', 'web_search') }, 'user lookup notes page'],
])('url_sources %j admits the URLs from: %s', async (sources, expected) => {
  expect(await fetchable(sources)).toBe(expected);
});

test('a shown URL is found among punctuation and Markdown, and nothing can be added to it', async () => {
  const { run, conversation } = await cuttle.workbench(configured('web_fetch', { url_sources: {} }));
  await conversation.turn(
    `See ${at('a')}, [b](${at('b')})[c](${at('c_(film)')}), (${at('d')}) or **${at('e?f[]=1')}**. {"g":"${at('g')}\\n"}`,
  );
  const shown = ['a', 'a#part', 'b', 'c_(film)', 'd', 'e?f[]=1', 'g'];
  const madeUp = ['a?secret=1', 'a/secret', ''];
  const results = await run(...[...shown, ...madeUp].map((path) => fetching(at(path))));
  expect(results.map(outcome)).toEqual([...shown.map(() => YES), ...madeUp.map(() => NO)]);
});

test("a model cannot show itself a URL through a command's output or an error", async () => {
  const { run, bash } = await cuttle.workbench(configured('web_fetch', { url_sources: {} }));
  expect((await bash(`echo ${at('mine')}`)).text).toBe(at('mine'));
  expect((await run({ name: `${at('mine')} ` }))[0].text).toContain(at('mine'));
  expect((await run(fetching(at('mine')))).map(outcome)).toEqual([NO]);
});

test("a URL stays shown, and a request stays the user's, once a summary stands for them", async () => {
  const judged = sideRequests(cuttle, () => ({ calls: [report('allow')] }));
  const { run, conversation } = await cuttle.workbench({
    ...configured('web_fetch', { url_sources: {}, permission_policy: { type: 'auto' } }),
    metadata: settings(),
  });
  await conversation.turn(`Read ${at('early')}`);
  for (let turn = 0; turn < 6; turn++) await conversation.turn(filler(4800));
  const results = await run(fetching(at('early')), fetching(at('other')));
  expect(JSON.stringify(conversation.requests().at(-1).messages[0])).not.toContain(at('early'));
  expect(results.map(outcome)).toEqual([YES, NO]);
  expect(caseOf(judged[0]).user_requests[0]).toBe(`Read ${at('early')}`);
});

test("a grader fetches under the agent's own lists, sources and limit", async () => {
  const cited = `http://docs.example.com/?say=${'word+'.repeat(300)}last`;
  const urls = [cited, 'http://example.org/', 'http://docs.example.com/made-up'];
  const verdict = { name: 'report_outcome', input: { result: 'satisfied', explanation: 'Read.' } };
  const requests = sideRequests(cuttle, ({ messages }) => ({
    calls: messages.length === 1 ? urls.map(fetching) : [verdict],
  }));
  const options = {
    allowed_domains: ['docs.example.com'],
    max_content_tokens: 20,
    url_sources: {
      client_tool_results: { type: 'only', tools: [{ type: 'tool_reference', name: 'lookup' }] },
    },
  };
  const conversation = await cuttle.converse([], configured('web_fetch', options, customTool('lookup')));
  await conversation.send({
    type: 'user.define_outcome',
    description: `Cite ${cited} and http://example.org/`,
    rubric: { type: 'text', content: 'Each source says so.' },
  });
  await conversation.until();
  const results = requests[1].messages.at(-1).content.map(({ content }) => JSON.stringify(content));
  expect(results).toEqual([
    expect.stringContaining('word word'),
    expect.stringContaining('allowed_domains'),
    expect.stringContaining('only URLs that it was given'),
  ]);
  expect(results[0]).not.toContain('word last');
  expect(web.visited).toEqual([cited]);
});
