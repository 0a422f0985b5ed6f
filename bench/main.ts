// Drives a real server with the official SDK and a stand-in model that answers at once.
// `npm run bench` runs every suite but the soak; `npm run bench -- turns` runs those that are named.

import { availableParallelism, cpus } from 'node:os';
import { asyncTools } from './agents/async-tools.js';
import { context } from './agents/context.js';
import { dreams } from './agents/dreams.js';
import { evals } from './agents/evals.js';
import { harnesses } from './agents/harnesses.js';
import { programs } from './agents/programs.js';
import { threads } from './agents/threads.js';
import { workflows } from './agents/workflows.js';
import { changes } from './hands/changes.js';
import { checkpoints } from './hands/checkpoints.js';
import { decoupling } from './hands/decoupling.js';
import { egress } from './hands/egress.js';
import { files } from './hands/files.js';
import { folder } from './hands/folder.js';
import { forks } from './hands/forks.js';
import { hands } from './hands/hands.js';
import { keystrokes } from './hands/keystrokes.js';
import { listings } from './hands/listings.js';
import { liveOutput } from './hands/live-output.js';
import { mcp } from './hands/mcp.js';
import { packages } from './hands/packages.js';
import { previews } from './hands/previews.js';
import { resumes } from './hands/resumes.js';
import { worker } from './hands/worker.js';
import { longTranscript } from './reading/console.js';
import { lists } from './reading/lists.js';
import { search } from './reading/search.js';
import { timeline } from './reading/timeline.js';
import { usage } from './reading/usage.js';
import { realWork } from './real-work/index.js';
import { clusterCost, clusterLatency, clusterScaling, clusterWaiting } from './server/cluster.js';
import { deltas } from './server/deltas.js';
import { features } from './server/features.js';
import { footprint } from './server/footprint.js';
import { idleSessions, openStreams } from './server/growth.js';
import { longLogs } from './server/long-sessions.js';
import { messages } from './server/messages.js';
import { protocols } from './server/protocols.js';
import { screenshots } from './server/screenshots.js';
import { soak } from './server/soak.js';
import { stalls } from './server/stalls.js';
import { steps } from './server/steps.js';
import type { Figure } from './support/measure.js';
import { tokens } from './tokens/index.js';
import { relayTurns, turns } from './turns.js';

const SUITES: Record<string, () => Promise<Figure[]>> = {
  'real-work': realWork,
  turns,
  relay: () => relayTurns('file'),
  'logging-relay': () => relayTurns('log'),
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
