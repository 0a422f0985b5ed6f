// Builds the package into dist/. The types are built apart, by tsc.
//
// The server, the command line and the library hold only Cuttle's own code, and load every package from node_modules,
// where users can audit and patch it. Packages are bundled only into what runs where there is no node_modules: the
// console, and the files that are copied into sandboxes.

import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'rolldown';
import { buildConsole } from './build-console.mjs';
import { buildPrices } from './build-prices.mjs';

/** These share the files in dist/code. */
const ENTRIES = {
  cli: 'src/cli/main.ts',
  index: 'src/index.ts',
  testing: 'src/testing/index.ts',
  'markdown-worker': 'src/proxies/web/markdown-worker.ts',
  'script-process': 'src/runtime/scripts/process-main.ts',
};

/** Each of these is one file, with all that it needs. */
const FOR_SANDBOXES = {
  runner: 'src/runner/main.ts',
  keeper: 'src/runner/keeper-main.ts',
  'node-proxy': 'src/runner/node-proxy.ts',
  'pi-program': 'src/harness/pi/program/main.ts',
};

/**
 * The packages that every start loads, and that have a CommonJS build. Loading them with `require` takes a quarter
 * less CPU and 10 MB less memory than `import`, which also scans each CommonJS file for its exports.
 */
const REQUIRED = [
  'better-sqlite3',
  'commander',
  'content-disposition',
  'cookie',
  'fastify',
  'ipaddr.js',
  'kysely',
  'pino',
  'prom-client',
  'secure-json-parse',
  'zod',
];

const RIPGREP = 'node_modules/@vscode/ripgrep-universal';

/** The npm package has only its own licence, and not those of the programs in it. */
const RIPGREP_NOTICE = readFileSync('scripts/ripgrep-notice.txt', 'utf8');

const NOTICES = 'THIRD-PARTY-NOTICES.txt';

const shared = { platform: 'node', transform: { target: 'node20.19' } };

const leavePackagesOut = {
  name: 'leave-packages-out',
  resolveId(id, importer, { kind }) {
    if (importer === undefined || !/^[@\w]/.test(id)) return null;
    const isRequired = kind === 'import-statement' && REQUIRED.includes(id.split('/')[0]);
    return isRequired ? `\0require:${id}` : { id, external: true };
  },
  load(id) {
    const [, name] = id.split('\0require:');
    return name && `module.exports = require('${name}');`;
  },
};

async function buildEntries() {
  const { output } = await build({
    ...shared,
    input: ENTRIES,
    plugins: [leavePackagesOut],
    output: {
      dir: 'dist',
      chunkFileNames: 'code/[name]-[hash].js',
      // Names and lines are kept, for stack traces. One character past Latin-1 would double a file's size in memory.
      charset: 'ascii',
      comments: false,
      postBanner: ({ fileName }) => (fileName === 'cli.js' ? '#!/usr/bin/env node' : ''),
    },
  });
  // `npm link` sets this only once.
  chmodSync('dist/cli.js', 0o755);
  return output;
}

async function bundleForSandboxes([name, input]) {
  const output = {
    file: `dist/${name}.cjs`,
    format: 'cjs',
    strict: true,
    codeSplitting: false,
    minify: true,
  };
  return (await build({ ...shared, input, output })).output;
}

/** The server sends it to sandboxes, which are Linux, and whose processor may not be the server's. */
function copyRipgrep() {
  for (const arch of ['x64', 'arm64']) cpSync(`${RIPGREP}/bin/linux-${arch}/rg`, `dist/ripgrep/${arch}`);
}

/** For the price data, ripgrep, and for what is bundled into these chunks. The console has notices of its own. */
function writeNotices(chunks) {
  const inputs = [
    'node_modules/@pydantic/genai-prices',
    RIPGREP,
    ...chunks.flatMap(({ moduleIds }) => moduleIds),
  ];
  const bundled = new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = [...bundled].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...texts.map((file) => readFileSync(`${folder}/${file}`, 'utf8')),
    ].join('\n\n');
  });
  writeFileSync(join('dist', NOTICES), [...notices, RIPGREP_NOTICE].join('\n\n--------\n\n'));
}

/** Removes what earlier builds left. That is done last, so that dist/ works throughout a build. */
function removeAllBut(fileNames) {
  for (const folder of ['dist', 'dist/code'])
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (entry.isFile() && !fileNames.includes(relative('dist', path))) rmSync(path);
    }
}

const [, , ...outputs] = await Promise.all([
  buildPrices(),
  buildConsole(),
  buildEntries(),
  ...Object.entries(FOR_SANDBOXES).map(bundleForSandboxes),
]);
const chunks = outputs.flat();
if (!existsSync('dist/openapi')) await import('./build-responses.mjs');
copyRipgrep();
writeNotices(chunks);
removeAllBut([NOTICES, ...chunks.map(({ fileName }) => fileName)]);
