import type { Server } from '../server/server.js';
import { type ListedSource, readyModels } from '../wire/model-sources.js';

/** The first lines of `cuttle serve`. They say where the key is, and never what it is. */
export function banner({ url, keyFile, api, roles }: Server, signInLink: string | undefined): string {
  if (roles && !roles.includes('api'))
    return `Cuttle is listening on ${url}\nThis node of a cluster is for: ${roles.join(', ')}. Clients go to an api node.\n`;
  const apiKey = keyFile
    ? `readFileSync(${JSON.stringify(keyFile)}, "utf8").trim()`
    : 'process.env.CUTTLE_API_KEY';
  const entry = signInLink
    ? `Open the console at ${signInLink}\nThat link works once, for 15 minutes. \`cuttle console\` prints another.`
    : 'To open the console, run `cuttle console`.';
  return `Cuttle is listening on ${url}
The API key is in ${keyFile ?? 'CUTTLE_API_KEY'}
${entry}

Or save this as hello.mjs where @anthropic-ai/sdk is installed, and run it with node:

  import Anthropic from "@anthropic-ai/sdk";${keyFile ? '\n  import { readFileSync } from "node:fs";' : ''}
  const { beta } = new Anthropic({ baseURL: "${url}", apiKey: ${apiKey} });
  const agent = await beta.agents.create({ name: "hello", model: "scripted", tools: [{ type: "agent_toolset_20260401" }] });
  const environment = await beta.environments.create({ name: "hello" });
  const { id } = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const stream = await beta.sessions.events.stream(id);
  await beta.sessions.events.send(id, { events: [{ type: "user.message", content: [{ type: "text", text: "$ uname -a" }] }] });
  for await (const event of stream) {
    console.log(event.type, event.content?.[0]?.text ?? "");
    if (event.type === "session.status_idle") break;
  }

${modelsOf(api?.services.modelSources ?? [])}
`;
}

function modelsOf(sources: ListedSource[]): string {
  const named = (wanted: ListedSource['status']): string =>
    sources
      .flatMap(({ from, status, models }) => (status === wanted && from !== 'built_in' ? models : []))
      .join(', ');
  const [example] = readyModels(sources);
  const [ready, local, others] = [named('ready'), named('local'), named('not_set_up')];
  const lines = [
    'The model "scripted" is a script, not a language model. Name a real one to put it to work.',
    ready
      ? `Models that are ready: ${ready}${example ? `. Try: cuttle run --model ${example} "Say hello"` : ''}`
      : `No model key is set. ${sources.find(({ fix }) => fix)?.fix ?? 'See docs/reference/server/models.md'}.`,
    local && `Models that need no key, if their server is running: ${local}`,
    others && `Not set up: ${others}. \`cuttle doctor\` says what each needs.`,
  ];
  return lines.filter(Boolean).join('\n');
}
