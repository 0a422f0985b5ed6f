import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mirrorsOf } from '../../src/proxies/egress/mirrors.js';
import { registry } from '../packages/registry.js';
import { ownDeployment } from '../support/deployment.js';
import { skipWithout } from '../support/programs.js';
import { ON_HOST } from '../support/server.js';
import { NAMING, named } from './names.js';
import { limitedTo, SECRET, sandbox, variable } from './sandbox.js';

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

const mavenSettings = (url: string) => `<?xml version="1.0"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
  <servers><server><id>corp</id><password>hunter2</password></server></servers>
  <mirrors>
    <!-- <mirror><id>old</id><mirrorOf>*</mirrorOf><url>https://old.test/</url></mirror> -->
    <mirror><id>corp</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror>
  </mirrors>
</settings>`;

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
    expect(await sh("{ env; find /run/cuttle -type f -exec cat {} +; } | grep -ac 'hunter[2]'; true")).toBe(
      '0',
    );
  },
);

test("mirrors are read from the managers' own files too", async () => {
  const HOME = homeWith({
    '.config/pip/pip.conf':
      '[global]\r\nindex_url = http://me:a,b;c@pip.test:81/simple?token=x\r\nextra-index-url =\r\n  https://a.test/\r\n  http://localhost:3141/\r\n',
    '.config/go/env': 'GOPROXY=https://me:secret@go.test|https://b.test,off\n',
    '.cargo/config.toml':
      '[source]\n"crates-io".replace-with = "m"\nm = { registry = "https://crates.test/git" }\n',
  });
  const { env, files, hosts } = await mirrorsOf({ HOME });
  expect(env).toEqual({
    PIP_INDEX_URL: 'http://pip.test:81/simple',
    PIP_EXTRA_INDEX_URL: 'https://a.test/',
    PIP_TRUSTED_HOST: 'pip.test:81',
    GOPROXY: 'https://go.test/,https://b.test/,off',
  });
  expect(Object.values(files)).toEqual([expect.stringContaining('registry = "https://crates.test/git"')]);
  expect(hosts).toEqual(expect.arrayContaining(['pip.test', 'a.test', 'go.test', 'b.test', 'crates.test']));
});

test('a malformed file gives no mirror, and nor does a URL with a variable in it', async () => {
  const HOME = homeWith({
    '.cargo/config.toml': '[source.crates-io',
    '.m2/settings.xml': mavenSettings(`https://maven.test/$\{env.TOKEN}`),
  });
  expect(await mirrorsOf({ HOME })).toMatchObject({ files: {}, javaOptions: [] });
});

// A sandbox sees only the system's own Maven.
test.skipIf(!existsSync('/usr/bin/mvn') && !process.env.CI)(
  "Maven uses the server's mirror, through the proxy and with a secret added, and has none of its passwords",
  async () => {
    const name = '<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>';
    const project = (body: string) =>
      `<project><modelVersion>4.0.0</modelVersion>${body}<packaging>pom</packaging></project>`;
    const pom = project(name);
    const mirror = await named('maven.example.test', ({ url }) =>
      url.endsWith('.pom') ? pom : createHash('sha1').update(pom).digest('hex'),
    );
    const HOME = homeWith({
      '.m2/settings.xml': mavenSettings(`${mirror.url.replace('//', '//me:hunter2@')}/all`),
    });
    const cuttle = await ownDeployment({ env: { ...NAMING, ...ON_HOST, HOME } });
    const networking = { ...limitedTo(), allow_package_managers: true };
    const child = project(`<parent>${name}</parent><artifactId>child</artifactId>`);
    const build = `echo '${child}' > pom.xml; mvn -B validate`;

    const plain = await sandbox(cuttle, { networking });
    expect(await plain.sh(build)).toMatch(/^\[INFO\] BUILD SUCCESS$/m);
    expect(mirror.received[0].url).toBe('/all/test/parent/1/parent-1.pom');
    expect(await plain.sh("grep -r 'hunter[2]' /run/cuttle; echo $?")).toBe('1');

    const variables = [variable({ networking: limitedTo('maven.example.test') })];
    const covered = await sandbox(cuttle, { networking, variables });
    const header = `<property><name>x-key</name><value>$TOKEN</value></property>`;
    const server = `<server><id>corp</id><configuration><httpHeaders>${header}</httpHeaders></configuration></server>`;
    await covered.sh(
      `mkdir ~/.m2; echo "<settings><servers>${server}</servers></settings>" > ~/.m2/settings.xml`,
    );
    expect(await covered.sh(build)).toContain('BUILD SUCCESS');
    expect(mirror.received.at(-1).headers['x-key']).toBe(SECRET);
  },
);
