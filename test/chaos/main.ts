// `npm run chaos -- --kills 1000 --seed 7`, or with `--cluster` or `--harnesses`. Exits with 1 if any promise was broken.

import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { runChaos } from './chaos.js';
import { SLOW_TAKEOVERS } from './holds.js';
import { hasEmptyNetwork } from './network.js';

const { values } = parseArgs({
  options: {
    cluster: { type: 'boolean', default: false },
    harnesses: { type: 'boolean', default: false },
    // On a busy machine a slow takeover proves nothing.
    untimed: { type: 'boolean', default: false },
    kills: { type: 'string' },
    seed: { type: 'string', default: String(randomInt(1_000_000)) },
  },
});
const { cluster, harnesses, kills: total = cluster || harnesses ? '100' : '1000' } = values;
if (cluster && harnesses) throw new Error('--harnesses runs on one server. Leave out --cluster.');
if (!/^[1-9]\d*$/.test(total)) throw new Error('--kills must be a whole number above 0.');
if (cluster && !hasEmptyNetwork()) {
  if (process.getuid() !== 0) throw new Error('--cluster makes network namespaces, so it needs root.');
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync('unshare', ['--net', ...again], { stdio: 'inherit' }).status ?? 1);
}

const seconds = () => Math.round(process.uptime());
console.log(
  `Seed ${values.seed}, Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`,
);
const { kills, load, breaches } = await runChaos({
  cluster,
  harnesses,
  kills: Number(total),
  seed: values.seed,
  onProgress: (done) => console.error(`${done} of ${total} kills, after ${seconds()} s`),
});

printTable('Kills', Object.entries(kills));
printTable('Load', Object.entries(load));
printTable(
  'Breaches',
  Object.entries(breaches).map(([check, found]) => [check, found.length]),
);
console.log(`\nIt took ${seconds()} s.`);

for (const [check, found] of Object.entries(breaches).filter(([, found]) => found.length > 0)) {
  console.log(`\n${check}:\n  ${found.join('\n  ')}`);
  if (!(values.untimed && check === SLOW_TAKEOVERS)) process.exitCode = 1;
}
if (cluster && !values.untimed && load['Takeovers timed'] === 0) {
  console.log('\nNo takeover was timed, so the run says nothing of their speed. Give it more --kills.');
  process.exitCode = 1;
}

function printTable(title: string, rows: [string, number][]) {
  console.log(`\n| ${title} | Count |\n|---|---|`);
  for (const [name, count] of rows) console.log(`| ${name} | ${count} |`);
}
