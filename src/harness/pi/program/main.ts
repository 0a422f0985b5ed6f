// The program in the jail. It loads pi, waits for a job, and runs pi's own session on it, with the server for its model and hands.

import { text } from 'node:stream/consumers';
import { WORKSPACE } from '../../../runner/protocol.js';
import type { Job, PiContent, PiReply, Question } from '../protocol.js';
import type { AgentSession, Compacted, Pi, SessionManager, Stamped } from './package.js';
import { ask, giveUp } from './server.js';
import { agentsTool, ownTools } from './tools.js';

const [, , ENTRY = ''] = process.argv;
const PROVIDER = 'cuttle';
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

async function main(): Promise<void> {
  const pi: Pi = await import(ENTRY);
  const modelRuntime = await pi.ModelRuntime.create({ modelsPath: null, refreshOnCreate: false });
  const job: Job = JSON.parse(await text(process.stdin));

  const transcript = pi.SessionManager.inMemory(WORKSPACE);
  if (job.summary !== undefined) transcript.appendCompaction(job.summary, undefined, 0);
  for (const message of job.messages)
    transcript.appendMessage(message.role === 'assistant' ? stamped(message, job) : message);
  const own = ownTools(pi).filter(({ name }) => job.ownTools.includes(name));
  const customTools = [...own, ...job.otherTools.map(agentsTool)];
  const { session } = await pi.createAgentSession({
    cwd: WORKSPACE,
    model: {
      ...job.model,
      name: job.model.id,
      provider: PROVIDER,
      api: PROVIDER,
      input: ['text', 'image'],
      cost: FREE,
    },
    modelRuntime,
    sessionManager: transcript,
    settingsManager: pi.SettingsManager.inMemory(settingsFor(pi, job)),
    resourceLoader: onlyPrompt(pi, job.system),
    customTools,
    // A leading hyphen would mean "without". The server answers whatever call pi has no tool for.
    tools: customTools.map(({ name }) => name).filter((name) => !name.startsWith('-')),
  });
  const tools = own.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters,
  }));
  await runSession(session, transcript, tools, job);
}

async function runSession(
  session: AgentSession,
  transcript: SessionManager,
  tools: Question<'respond'>['tools'],
  job: Job,
): Promise<void> {
  let isSummarising = false;
  /** Once the server has a summary, it ends this process. */
  let ending: Promise<never> | undefined;
  session.subscribe(({ type, result }) => {
    if (type === 'compaction_start' || type === 'compaction_end') isSummarising = type === 'compaction_start';
    if (type === 'compaction_end' && result)
      ending = ask('summary', summaryOf(result, transcript)).catch(giveUp);
  });
  session.agent.subscribe(async ({ type, message }) => {
    if (
      type !== 'message_end' ||
      message?.role !== 'toolResult' ||
      !job.ownTools.includes(message.toolName ?? '')
    )
      return;
    const { toolCallId: callId, content, isError } = message;
    await ask('report', { callId, content, isError }).catch(giveUp);
  });
  session.agent.streamFunction = (_, { messages }) => {
    const asking = async (): Promise<PiReply> => {
      await ending;
      if (isSummarising) {
        const [system = '', prompt = ''] = messages.map(({ content }) => textOf(content));
        return ask('aside', { system, prompt });
      }
      session.setAutoCompactionEnabled(true);
      return ask('respond', { system: session.systemPrompt, tools });
    };
    const reply = asking()
      .catch(failedReply)
      .then((given) => stamped(given, job));
    return { async *[Symbol.asyncIterator]() {}, result: () => reply };
  };
  // All that the model is to answer is in the log already.
  await session.sendCustomMessage({ customType: 'cue', content: [] }, { triggerTurn: true });
  await ending;
}

/** pi's allowances for a summary are fixed, and would be all of a small window. */
function settingsFor(pi: Pi, { model, isReplaying }: Job): object {
  const { reserveTokens, keepRecentTokens } = pi.DEFAULT_COMPACTION_SETTINGS;
  const quarter = Math.floor(model.contextWindow / 4);
  return {
    retry: { enabled: false },
    cacheWarming: 'off',
    compaction: {
      enabled: !isReplaying,
      reserveTokens: Math.min(reserveTokens, quarter),
      keepRecentTokens: Math.min(keepRecentTokens, quarter),
    },
  };
}

/** pi looks for no extension, skill or AGENTS.md. The sandbox's come with the results of calls. */
function onlyPrompt(pi: Pi, system: string): object {
  const extensions = { extensions: [], errors: [], runtime: pi.createExtensionRuntime() };
  return {
    getExtensions: () => extensions,
    getSkills: () => ({ skills: [], diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: [] }),
    getSystemPrompt: () => undefined,
    getAppendSystemPrompt: () => [system],
  };
}

/** pi heeds a reply's usage and error only if that is from its present model, and later than its last summary. */
function stamped(message: PiReply, { model }: Job): Stamped {
  const usage = { ...FREE, ...message.usage, totalTokens: 0, cost: { ...FREE, total: 0 } };
  return { ...message, usage, model: model.id, provider: PROVIDER, api: PROVIDER, timestamp: Date.now() + 1 };
}

/** If pi would keep nothing, the last message stays all the same, unless it is all that there is to summarise. */
function summaryOf(
  { summary, firstKeptEntryId }: Compacted,
  transcript: SessionManager,
): Question<'summary'> {
  const entries = transcript.getEntries();
  const positionsFrom = (index: number): number[] =>
    entries.slice(index).flatMap(({ message }) => message?.position ?? []);
  const [kept] = positionsFrom(entries.findIndex(({ id }) => id === firstKeptEntryId));
  return { text: summary, before: kept ?? positionsFrom(0).slice(1).at(-1) };
}

function failedReply({ message }: Error): PiReply {
  return { role: 'assistant', content: [], stopReason: 'error', errorMessage: message };
}

function textOf(content: string | PiContent[]): string {
  return typeof content === 'string'
    ? content
    : content.map((block) => (block.type === 'text' ? block.text : '')).join('');
}

main().then(() => process.exit(), giveUp);
