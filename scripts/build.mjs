// Bundles the package into dist/. The types are built apart, by tsc.
//
// The server, the CLI and the library share the files in dist/code, which src/base/code-loader.ts runs from saved bytecode.
// The packages bundled there are devDependencies. The `dependencies` stay outside: the native addon, and what few
// servers load.

import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { build } from 'rolldown';
import { buildConsole } from './build-console.mjs';
import { buildPrices } from './build-prices.mjs';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** These are dependencies for their types, and are bundled all the same. */
const TYPED = ['zod', '@anthropic-ai/sdk'];
const OUTSIDE = [
  ...Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !TYPED.includes(name)),
  // Fastify loads these only for features that Cuttle leaves off.
  '@fastify/ajv-compiler',
  '@fastify/fast-json-stringify-compiler',
  'light-my-request',
  // And pg and BullMQ these.
  'pg-native',
  'msgpackr-extract',
  '@valkey/valkey-glide',
];

/** ES modules that few starts need, and whose callers cannot wait for an `import()`. Each is loaded on first use. */
const DEFERRED = /node_modules\/(tldts|croner|mime|image-meta|node-diff3|encoding-sniffer)\//;

/** Each of these runs by itself, and is one file. The first three are copied into sandboxes. */
const ALONE = {
  'runner.cjs': 'src/runner/main.ts',
  'keeper.cjs': 'src/runner/keeper-main.ts',
  'node-proxy.cjs': 'src/runner/node-proxy.ts',
  'markdown-worker.cjs': 'src/proxies/web/markdown-worker.ts',
  'import-module.cjs': 'src/base/import-module.ts',
  'code-loader.cjs': 'src/base/code-loader.ts',
};

const shared = { platform: 'node', transform: { target: 'node20.19' } };

async function bundleAlone([name, input]) {
  const output = { file: `dist/${name}`, format: 'cjs', strict: true, codeSplitting: false, minify: true };
  return (await build({ ...shared, input, output })).output;
}

async function bundleCode() {
  const { output } = await build({
    ...shared,
    input: { cli: 'src/cli/main.ts', index: 'src/index.ts', testing: 'src/testing/index.ts' },
    external: [...OUTSIDE.map((name) => new RegExp(`^${name}(/|$)`)), /\/import-module\.js$/],
    resolve: {
      alias: {
        // Only the names of encodings are asked of it, and not its tables.
        '@exodus/bytes/encoding.js': '@exodus/bytes/encoding-lite.js',
        // As ES modules, these can be deferred, or cut down to what is used.
        bullmq: 'bullmq/dist/esm/index.js',
        'tldts-core': 'tldts-core/dist/es6/index.js',
        tldts: 'tldts/dist/es6/index.js',
      },
    },
    output: {
      dir: 'dist/code',
      format: 'cjs',
      entryFileNames: '[name]-[hash].js',
      paths: (id) => (id.endsWith('/import-module.js') ? '../import-module.cjs' : id),
      dynamicImportInCjs: false,
      strict: true,
      codeSplitting: {
        groups: [{ debugName: 'deferred', test: DEFERRED, name: (id) => `deferred-${DEFERRED.exec(id)[1]}` }],
      },
      // Names and lines are kept, for stack traces. One character past Latin-1 would double a file's size in memory.
      charset: 'ascii',
      comments: false,
      postBanner: '(function (exports, require, module, __filename, __dirname) {',
      postFooter: '})',
    },
  });
  return output;
}

function saveBytecode(names) {
  const { savedBytecode } = createRequire(import.meta.url)('../dist/code-loader.cjs');
  const files = names.map((name) => `dist/code/${name}`);
  if (files.every((file) => savedBytecode(file, readFileSync(file)))) return;
  execFileSync(process.execPath, ['scripts/save-bytecode.mjs'], {
    env: { HOME: tmpdir() },
    stdio: 'inherit',
  });
}

/** It has no `import`, since the first of those costs a command several milliseconds. */
function writeEntry({ name, fileName, exports }) {
  const loading = `require('./code-loader.cjs').load(require.resolve('./code/${fileName}'));`;
  const lines = [
    ...(name === 'cli' ? ['#!/usr/bin/env node'] : []),
    "const require = process.getBuiltinModule('module').createRequire(import.meta.url);",
    name === 'cli' ? loading : `export const { ${exports.join(', ')} } = ${loading}`,
  ];
  writeFileSync(`dist/${name}.js`, `${lines.join('\n')}\n`);
  // `npm link` sets this only once.
  if (name === 'cli') chmodSync('dist/cli.js', 0o755);
}

function writeNotices(chunks) {
  const inputs = ['node_modules/@pydantic/genai-prices', ...chunks.flatMap(({ moduleIds }) => moduleIds)];
  const bundled = new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = [...bundled].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...texts.map((file) => readFileSync(`${folder}/${file}`, 'utf8')),
    ].join('\n\n');
  });
  writeFileSync('dist/THIRD-PARTY-NOTICES.txt', notices.join('\n\n--------\n\n'));
}

const [, , code, ...alone] = await Promise.all([
  buildPrices(),
  buildConsole(),
  bundleCode(),
  ...Object.entries(ALONE).map(bundleAlone),
]);
const names = code.map(({ fileName }) => fileName);
for (const entry of code.filter(({ isEntry }) => isEntry)) writeEntry(entry);
for (const old of readdirSync('dist/code'))
  if (!names.some((name) => old.startsWith(name))) rmSync(`dist/code/${old}`);
saveBytecode(names);
writeNotices([...code, ...alone.flat()]);
