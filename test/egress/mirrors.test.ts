import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mirrorsOf } from '../../src/proxies/egress/mirrors.js';
import { registry } from '../packages/registry.js';
import { ownDeployment } from '../support/deployment.js';
import { skipWithout } from '../support/programs.js';
import { NAMING, named } from './names.js';
import { limitedTo, sandbox } from './sandbox.js';

function homeWith(files: Record<string, string>) {
  const home = mkdtempSync(join(tmpdir(), 'cuttle-home-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), text);
  }
  return home;
}

const cargoConfig = (url: string) =>
  `[source.crates-io]\nreplace-with = 'corp'\n\n[registries.corp]\nindex = "sparse+${url}/" # ours\ntoken = "hunter2"\n`;

test.skipIf(skipWithout('pip3'))(
  "a sandbox has the server's mirrors, and none of their credentials",
  async () => {
    const wheel = (await registry()).wheel('1.0.0');
    const index = await named('index.example.test', (_, response) => {
      response.setHeader('content-type', 'text/html');
      return `<a href="${wheel}">salute</a>`;
    });
    const [go, cargo] = [await named('go.example.test'), await named('cargo.example.test')];
    const withLogin = ({ url }) => url.replace('//', '//operator:hunter2@');
    const env = {
      ...NAMING,
      PIP_INDEX_URL: `${withLogin(index)}/simple`,
      PIP_EXTRA_INDEX_URL: '',
      GOPROXY: `${withLogin(go)},direct`,
      CARGO_HOME: homeWith({ 'config.toml': cargoConfig(withLogin(cargo)) }),
    };
    const { sh, curl } = await sandbox(await ownDeployment({ env }), {
      networking: { ...limitedTo('registry.example.test'), allow_package_managers: true },
    });

    expect(await sh('pip install -q --disable-pip-version-check salute; salute')).toBe('1.0.0');
    expect(index.received[0].headers).not.toHaveProperty('authorization');
    expect(await sh('echo $GOPROXY')).toBe(`${go.url}/,direct`);
    expect(await sh('cat /.cargo/config.toml')).toContain(`registry = "sparse+${cargo.url}/"`);
    expect(await curl(`${go.url} ${cargo.url}`)).toBe('okok');
    expect(await sh("{ env; cat /run/cuttle/*; } | grep -c 'hunter[2]'; true")).toBe('0');
  },
);

test("mirrors are read from the managers' own files too", () => {
  const HOME = homeWith({
    '.config/pip/pip.conf':
      '[global]\r\nindex_url = http://me:a,b@pip.test:81/simple?token=x\r\nextra-index-url =\r\n  https://a.test/\r\n  http://localhost:3141/\r\n',
    '.config/go/env': 'GOPROXY=https://me:secret@go.test|https://b.test,off\n',
    '.cargo/config.toml':
      '[source."crates-io"]\nreplace-with = "m"\n[source.m]\nregistry = "https://crates.test/git"\n',
  });
  const { env, files, hosts } = mirrorsOf({ HOME });
  expect(env).toEqual({
    PIP_INDEX_URL: 'http://pip.test:81/simple',
    PIP_EXTRA_INDEX_URL: 'https://a.test/',
    PIP_TRUSTED_HOST: 'pip.test:81',
    GOPROXY: 'https://go.test/,https://b.test/,off',
  });
  expect(Object.values(files)).toEqual([expect.stringContaining('registry = "https://crates.test/git"')]);
  expect(hosts).toEqual(expect.arrayContaining(['pip.test', 'a.test', 'go.test', 'b.test', 'crates.test']));
});
