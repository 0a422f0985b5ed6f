// Drives a real server with the official SDK and a stand-in model that answers at once.
// `npm run bench` runs every suite but the soak; `npm run bench -- turns` runs those that are named.

import { availableParallelism, cpus } from 'node:os';
import { asyncTools } from './async-tools.js';
import { changes } from './changes.js';
import { checkpoints } from './checkpoints.js';
import { clusterCost, clusterLatency, clusterScaling, clusterWaiting } from './cluster.js';
import { longTranscript } from './console.js';
import { context } from './context.js';
import { decoupling } from './decoupling.js';
import { deltas } from './deltas.js';
import { dreams } from './dreams.js';
import { egress } from './egress.js';
import { evals } from './evals.js';
import { features } from './features.js';
import { files } from './files.js';
import { folder } from './folder.js';
import { footprint } from './footprint.js';
import { forks } from './forks.js';
import { idleSessions, openStreams } from './growth.js';
import { hands } from './hands.js';
import { harnesses } from './harnesses.js';
import { keystrokes } from './keystrokes.js';
import { listings } from './listings.js';
import { lists } from './lists.js';
import { liveOutput } from './live-output.js';
import { longLogs } from './long-sessions.js';
import { mcp } from './mcp.js';
import type { Figure } from './measure.js';
import { messages } from './messages.js';
import { packages } from './packages.js';
import { previews } from './previews.js';
import { programs } from './programs.js';
import { protocols } from './protocols.js';
import { realWork } from './real-work/index.js';
import { resumes } from './resumes.js';
import { screenshots } from './screenshots.js';
import { search } from './search.js';
import { soak } from './soak.js';
import { stalls } from './stalls.js';
import { steps } from './steps.js';
import { threads } from './threads.js';
import { timeline } from './timeline.js';
import { tokens } from './tokens/index.js';
import { relayTurns, turns } from './turns.js';
import { usage } from './usage.js';
import { worker } from './worker.js';
import { workflows } from './workflows.js';

const SUITES: Record<string, () => Promise<Figure[]>> = {
  'real-work': realWork,
  turns,
  relay: relayTurns,
  protocols,
  steps,
  messages,
  mcp,
  footprint,
  checkpoints,
  resumes,
  listings,
  changes,
  egress,
  context,
  screenshots,
  long: longLogs,
  packages,
  worker,
  previews,
  hands,
  output: liveOutput,
  keystrokes,
  forks,
  files,
  folder,
  harnesses,
  tokens,
  programs,
  threads,
  workflows,
  async: asyncTools,
  features,
  lists,
  search,
  usage,
  stalls,
  deltas,
  dreams,
  evals,
  console: longTranscript,
  timeline,
  'cluster-latency': clusterLatency,
  'cluster-cost': clusterCost,
  'cluster-waiting': clusterWaiting,
  'cluster-scaling': clusterScaling,
  'idle-sessions': idleSessions,
  streams: openStreams,
  decoupling,
  soak,
};

const usual = Object.keys(SUITES).filter((name) => name !== 'soak');
const names = process.argv.length > 2 ? process.argv.slice(2) : usual;
const unknown = names.find((name) => !(name in SUITES));
if (unknown) throw new Error(`No suite is named ${unknown}. There are: ${Object.keys(SUITES).join(', ')}.`);

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
for (const name of names) {
  console.log(`\n| ${name} | Result |\n|---|---|`);
  for (const [measure, result] of await SUITES[name]()) console.log(`| ${measure} | ${result} |`);
}
