// `cuttle apply`, as a real process against a real server.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readManifests } from '../../src/cli/apply/manifests.js';
import { MODEL } from '../support/client.js';
import { message } from '../support/conversation.js';
import { ROOT } from '../support/server.js';
import { useCommandLine } from './command-line.js';

const { cuttle, run, json, file } = useCommandLine();

const named = async (kind, name) =>
  (await cuttle.client.get(`/v1/${kind}`, { query: { limit: 100 } })).data.filter(
    (item) => item.name === name,
  );
const actions = (outcomes) => outcomes.map(({ name, action }) => `${action} ${name}`);

describe('reading manifests', () => {
  const CLEAN = 'type: agent\nname: é\nsystem: |\n  One.\n  Two.\n---\ntype: environment\nname: e\n';
  const DECLARED = [
    { type: 'environment', name: 'e' },
    { type: 'agent', name: 'é', system: 'One.\nTwo.\n' },
  ];

  test.each([
    ['with a byte-order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
    ['with empty documents', `---\n# nothing\n---\n${CLEAN}---\n`],
    ['as a JSON array, indented with tabs', JSON.stringify(DECLARED, null, '\t')],
  ])('a file %s reads as a clean one', async (_, content) => {
    const { manifests, problems } = await readManifests([file('saved.yaml', content)]);
    expect([problems, manifests.map(({ type, fields }) => ({ type, ...fields }))]).toEqual([[], DECLARED]);
  });

  test.each([
    ['# nothing\n', 'bad.yaml: No agent, environment or other resource'],
    [`${CLEAN}---\nname: x\n`, 'bad.yaml:10: type: Required'],
    [`${CLEAN}---\ntype: environment\nname: e\n`, /bad.yaml:11: name: .* also declared at .*bad.yaml:8/],
    ['- {type: agent, name: a}\n- type: agent\n  name: 7\n', 'bad.yaml:3: name: Must be text'],
    ['type: agent\nname: a\nsystem: !important Be brief.\n', 'bad.yaml:3: Unresolved tag'],
    ['type:\u00a0agent\nname: a\n', /bad.yaml:1: .* no-break space/],
    ['type: agent\nname: a\nname: b\n', 'bad.yaml:3: Map keys must be unique'],
    ['type: agent\nname: a\ntools: &loop [*loop]\n', 'bad.yaml:1: An alias'],
    [Buffer.alloc(10 * 2 ** 20 + 1, ' '), 'bad.yaml: It is over 10 MB'],
  ])('a mistake is located (%#)', async (content, problem) => {
    const { problems } = await readManifests([file('bad.yaml', content)]);
    expect(problems.join('\n')).toMatch(problem);
  });
});

describe('apply', () => {
  test("the docs' file stands by itself", async () => {
    const [, text] = /```yaml\n(.*?)```/s.exec(
      readFileSync(join(ROOT, 'docs/reference/clients/apply.md'), 'utf8'),
    );
    expect(actions(await json('apply', '-f', file('docs.yaml', text), '--dry-run'))).toEqual([
      'create desk',
      'create writer',
      'create digest',
    ]);
  });

  test('makes the example, changes nothing the second time, and carries a new version to all that name it', async () => {
    const example = join(ROOT, 'examples/nightly-review.yaml');
    const names = ['review', 'checker', 'reviewer', 'nightly-review'];
    expect(actions(await json('apply', '-f', example))).toEqual(names.map((name) => `create ${name}`));

    const edited = file('edited.yaml', readFileSync(example, 'utf8').replace('what failed', 'what broke'));
    const [plan, again] = await Promise.all([
      run('apply', '-f', edited, '--dry-run'),
      json('apply', '-f', example),
    ]);
    expect(actions(again)).toEqual(names.map((name) => `none ${name}`));
    expect(plan.stdout).toMatch(
      /= environment review unchanged.*\+ You run .* what broke.*agent: takes up the new reviewer/s,
    );
    expect(await named('agents', 'checker')).toMatchObject([{ version: 1 }]);

    const piped = run('apply', '-f', '-');
    piped.child.stdin.end(readFileSync(edited));
    expect((await piped).code).toBe(0);
    const [[checker], [reviewer]] = await Promise.all([
      named('agents', 'checker'),
      named('agents', 'reviewer'),
    ]);
    expect(reviewer.multiagent.agents).toEqual([{ type: 'agent', id: checker.id, version: 2 }]);
    expect(await named('deployments', 'nightly-review')).toMatchObject([
      { agent: { id: reviewer.id, version: 2 } },
    ]);
  });

  test('an environment of the type anthropic_cloud is unchanged when it is applied again', async () => {
    const path = file('long.json', [
      { type: 'environment', name: 'long', config: { type: 'anthropic_cloud' } },
    ]);
    await json('apply', '-f', path);
    expect(await json('apply', '-f', path)).toMatchObject([{ action: 'none' }]);
    expect(await named('environments', 'long')).toMatchObject([{ config: { type: 'cloud' } }]);
  });

  test('a field that leaves the file is as if it had never been there', async () => {
    await cuttle.beta.vaults.create({ display_name: 'secrets' });
    const limited = { type: 'limited', allow_package_managers: true, allowed_hosts: ['example.com'] };
    const roster = { type: 'multiagent_20261001' };
    const bare = (name) => [
      { type: 'environment', name, config: { type: 'cloud', networking: { type: 'limited' } } },
      { type: 'agent', name, model: MODEL, multiagent: roster },
      { type: 'deployment', name, agent: 'full', environment: 'full', initial_events: [message('Go.')] },
    ];
    const full = [
      {
        config: {
          type: 'cloud',
          networking: limited,
          packages: { npm: ['left-pad'] },
          env: { PORT: '8080' },
          memory_mb: 256,
          setup: ['true'],
          git_author: { name: 'Bot', email: 'bot@example.com' },
        },
      },
      {
        model: { id: MODEL, effort: 'low' },
        system: 'Be brief.',
        tools: [{ type: 'agent_toolset_20260401' }],
        multiagent: {
          ...roster,
          advisor: { type: 'enabled', model: MODEL },
          subagents: { type: 'enabled', inline_agents: { type: 'disabled' }, predefined_agents: ['full'] },
        },
      },
      {
        vaults: ['secrets'],
        budget: { type: 'limit', max_list_cost: { amount: '100', currency: 'USD' } },
        schedule: { type: 'cron', expression: '0 0 1 1 *', timezone: 'UTC' },
      },
    ].map((more, index) => ({ ...bare('full')[index], ...more, description: 'Full', metadata: { a: 'b' } }));
    await json('apply', '-f', file('full.json', full));
    expect(await named('environments', 'full')).toMatchObject([
      { config: { env: { PORT: '8080' }, memory_mb: 256, git_author: { name: 'Bot' } } },
    ]);
    expect(await named('deployments', 'full')).toMatchObject([
      { vault_ids: [expect.stringMatching(/^vlt_/)] },
    ]);

    const files = ['-f', file('emptied.json', bare('full')), '-f', file('fresh.json', bare('fresh'))];
    expect((await json('apply', ...files)).flatMap(({ changes }) => changes)).toContainEqual({
      field: 'schedule',
      from: full[2].schedule,
      to: null,
    });
    for (const kind of ['environments', 'agents', 'deployments']) {
      const [[emptied], [{ id, name, version, created_at, updated_at, ...fresh }]] = await Promise.all(
        ['full', 'fresh'].map((each) => named(kind, each)),
      );
      expect(emptied).toEqual({ ...emptied, budget: undefined, ...fresh });
    }
  });

  test("every problem is located, the server's too, and then nothing is changed", async () => {
    await Promise.all([1, 2].map(() => cuttle.beta.agents.create({ name: 'twin', model: MODEL })));
    const events = 'initial_events: [{type: user.message, content: [{type: text, text: Go.}]}]';
    const lines = [
      ['type: environment', 'name: closed', 'config: {type: cloud, networking: {type: limited}}'],
      [
        'type: agent',
        'name: good',
        'model: scripted',
        'mcp_servers: [{type: url, name: m, url: "https://mcp.example.com"}]',
        'tools: [{type: mcp_toolset, mcp_server_name: m}]',
      ],
      ['type: agent', 'name: typo', 'model: scripted', 'metadata:', '  v: 1.10', 'sytsem: x'],
      ['type: agent', 'name: odd', 'model: scripted', 'metadata:', '  a: b', '  cuttle.harness: nope'],
      ['type: agent', 'name: twin', 'model: scripted'],
      ['type: deployment', 'name: blocked', 'agent: good', 'environment: closed', events],
      ['type: deployment', 'name: lost', 'agent: good', 'environment: nowhere', events],
      [
        'type: deployment',
        'name: unfiled',
        'agent: good',
        'environment: closed',
        events,
        'resources:',
        '- type: file',
        '  file_id: file_none',
      ],
    ];
    const path = file('wrong.yaml', lines.map((document) => document.join('\r\n')).join('\r\n---\r\n'));
    const { code, stdout, stderr } = await run('apply', '-f', path);
    expect(stderr.replaceAll(path, '').trimEnd().split('\n')).toEqual(
      [
        /^:15: metadata\.v: .*Put it in quotes/,
        /^:16: sytsem: Unknown field/,
        /^:23: metadata\.cuttle\.harness: No harness is named "nope"/,
        /^:26: name: 2 agents are named "twin"/,
        /^:31: agent: The environment does not allow the MCP host/,
        /^:38: environment: No environment has the name or id "nowhere"/,
        /^:48: resources\.0\.file_id: /,
        /Found 7 problems\. Nothing was changed/,
      ].map((line) => expect.stringMatching(line)),
    );
    expect([code, stdout, await named('environments', 'closed'), await named('agents', 'good')]).toEqual([
      2,
      '',
      [],
      [],
    ]);
  });
});
