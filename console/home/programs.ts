// The programs that do what the first-run form does. A string in JSON is one in both languages.

export interface Plan {
  name: string;
  model: string;
  system: string;
  task: string;
}

const quoted = (text: string): string => JSON.stringify(text);

export const PROGRAMS = {
  TypeScript: (
    { name, model, system, task }: Plan,
    url: string,
  ): string => `// Save this as agent.mjs, and run:
//   npm install @anthropic-ai/sdk
//   CUTTLE_API_KEY=your-key node agent.mjs
import Anthropic from "@anthropic-ai/sdk";

async function main() {
  const apiKey = process.env.CUTTLE_API_KEY;
  if (!apiKey) throw new Error("Set CUTTLE_API_KEY.");
  const { beta } = new Anthropic({
    baseURL: ${quoted(url)},
    apiKey,
  });
  const agent = await beta.agents.create({
    name: ${quoted(name)},
    model: ${quoted(model)},${system && `\n    system: ${quoted(system)},`}
    tools: [{ type: "agent_toolset_20260401" }],
  });
  const environment = await beta.environments.create({
    name: "default",
  });
  const session = await beta.sessions.create({
    agent: agent.id,
    environment_id: environment.id,
  });

  const text = ${quoted(task)};
  const stream = await beta.sessions.events.stream(session.id);
  await beta.sessions.events.send(session.id, {
    events: [
      { type: "user.message", content: [{ type: "text", text }] },
    ],
  });
  for await (const event of stream) {
    if (event.type === "agent.message") console.log(event.content);
    if (event.type === "session.error")
      console.error(event.error.message);
    if (event.type === "session.status_idle") {
      const { type } = event.stop_reason;
      if (type === "end_turn") return;
      throw new Error("The turn stopped: " + type);
    }
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
`,

  Python: ({ name, model, system, task }: Plan, url: string): string => `# Save this as agent.py, and run:
#   python3 -m venv .venv && .venv/bin/pip install anthropic
#   CUTTLE_API_KEY=your-key .venv/bin/python agent.py
import os
import sys
from anthropic import Anthropic

beta = Anthropic(
    base_url=${quoted(url)},
    api_key=os.environ["CUTTLE_API_KEY"],
).beta
agent = beta.agents.create(
    name=${quoted(name)},
    model=${quoted(model)},${system && `\n    system=${quoted(system)},`}
    tools=[{"type": "agent_toolset_20260401"}],
)
environment = beta.environments.create(name="default")
session = beta.sessions.create(agent=agent.id, environment_id=environment.id)

text = ${quoted(task)}
message = {"type": "user.message", "content": [{"type": "text", "text": text}]}
with beta.sessions.events.stream(session.id) as stream:
    beta.sessions.events.send(session.id, events=[message])
    for event in stream:
        if event.type == "agent.message":
            print(event.content)
        if event.type == "session.error":
            print(event.error.message, file=sys.stderr)
        if event.type == "session.status_idle":
            if event.stop_reason.type == "end_turn":
                break
            sys.exit("The turn stopped: " + event.stop_reason.type)
`,
};
