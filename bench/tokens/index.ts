// The tokens that each harness sends for the same scripted work.

import { blocksOf, type MessagesRequest } from '../../src/model/stand-in/request.js';
import { type Step, startStandIn } from '../../src/testing/stand-in.js';
import { clientFor, MODEL, TOOLSET } from '../../test/support/client.js';
import { Conversation, ofType } from '../../test/support/conversation.js';
import { on } from '../../test/support/harnesses.js';
import { PI_ENV, skipPi } from '../../test/support/pi.js';
import { MODEL_KEY, TestServer } from '../../test/support/server.js';
import type { Figure } from '../support/measure.js';
import { canCount, tokensOf, VOCABULARY } from './count.js';
import { CALL_UNDER, jobOf, PROMPT, projectArchive } from './job.js';

const WINDOW = 128_000;
const ARCHIVE = '/mnt/session/uploads/project.tar';
/** How many files the short job and the long one change. */
const [SHORT, LONG] = [1, 14];
const THINKING =
  'I should check what the last result means for the task before I take the next step. '.repeat(3);
const SUMMARY = 'I changed some of the files, and the tests passed after each change. '.repeat(60);

interface Run {
  harness: keyof typeof CALL_UNDER;
  files: number;
  /** The context steps that are off. */
  off?: string[];
}

const HARNESSES = ['native', 'pi', 'claude-code', 'codex'] as const;
const STEPS_OFF = [['trim_results'], ['trim_thinking'], ['compaction'], ['trim_results', 'compaction']];
const RUNS: Run[] = [
  ...[SHORT, LONG].flatMap((files) => HARNESSES.map((harness) => ({ harness, files }))),
  ...STEPS_OFF.map((off): Run => ({ harness: 'native', files: LONG, off })),
];

export async function tokens(): Promise<Figure[]> {
  if (!canCount || skipPi)
    return [['Not run', `It takes llama.cpp, pi and ${VOCABULARY}, which the live tests can install.`]];
  let play: Player;
  const model = await startStandIn({
    script: (request) => play(request),
    contextWindow: WINDOW,
    statesWindow: true,
  });
  const env = { ...PI_ENV, CUTTLE_MODEL_BASE_URL: model.url, CUTTLE_MODEL_API_KEY: MODEL_KEY };
  const server = await new TestServer({ env }).start();
  try {
    const client = clientFor(server.url);
    const environment = await client.beta.environments.create({ name: 'bench' });
    const file = await client.beta.files.upload({ file: new File([projectArchive()], 'project.tar') });
    const figures: Figure[] = [];
    for (const { harness, files, off = [] } of RUNS) {
      const calls = jobOf(files, ARCHIVE).map((action) => CALL_UNDER[harness](action));
      const name = `${[harness, ...off.map((step) => `${step} off`)].join(', ')}: ${calls.length} calls`;
      const settings = Object.fromEntries(off.map((step) => [`cuttle.context.${step}`, 'off']));
      const metadata = { ...on(harness).metadata, ...settings };
      const agent = await client.beta.agents.create({ name, model: MODEL, tools: [TOOLSET], metadata });
      const session = await client.beta.sessions.create({
        agent: agent.id,
        environment_id: environment.id,
        resources: [{ type: 'file', file_id: file.id, mount_path: ARCHIVE }],
      });
      play = playerOf(calls);
      const conversation = await new Conversation(client, session.id).open();
      const events = await conversation.turn(PROMPT);
      conversation.close();
      const fault = events.find(({ type, is_error }) => type === 'session.error' || is_error);
      if (fault || calls.length > 0) throw new Error(`${name} did not finish: ${JSON.stringify(fault)}`);

      const requests = model.requests.splice(0);
      const { tools, first, sent, uncached } = tokensOf(requests);
      const summaries = ofType(events, 'agent.thread_context_compacted').length;
      const result = `first ${first} (tools ${tools}), sent ${sent}, not cached ${uncached}`;
      figures.push([name, `${result}; ${requests.length} requests, ${summaries} compactions`]);
    }
    return figures;
  } finally {
    await server.destroy();
    await model.close();
  }
}

type Player = (request: MessagesRequest) => Step;

/** Takes a call from the list for each response, and writes a summary whenever it is asked for one. */
function playerOf(calls: Step['calls']): Player {
  let hasJustSummarised = false;
  return ({ messages }) => {
    const last = blocksOf(messages.findLast(({ role }) => role === 'user').content);
    // The request after a summary may end with that summary, and words about it.
    const goesOn = hasJustSummarised && !JSON.stringify(last).includes('<conversation>');
    hasJustSummarised = !goesOn && last.some((block) => block.type === 'text' && /summar/i.test(block.text));
    if (hasJustSummarised) return { text: `<summary>${SUMMARY}</summary>` };
    return calls.length > 0 ? { thinking: THINKING, calls: calls.splice(0, 1) } : { text: 'It is done.' };
  };
}
