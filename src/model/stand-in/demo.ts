import type { ScriptedReply } from './reply.js';
import { blocksOf, type MessagesRequest } from './request.js';

const DISCLAIMER = 'I am a script, not a language model, so I cannot understand your message.';
const DEMO_COMMAND = 'echo "Hello from $(whoami), in $PWD on $(uname -sm)"';

/** Runs the lines of the user's message that begin with `$ `, or else a command of its own, and shows the output. */
export function demoScript({ messages, tools }: MessagesRequest): ScriptedReply {
  const blocks = blocksOf(messages.findLast(({ role }) => role === 'user')?.content);
  const results = blocks.filter((block) => block.type === 'tool_result');
  const lines = blocks.flatMap((block) => (block.type === 'text' ? block.text.split(/\r?\n/) : []));
  // A message may come with the result of a call that it interrupted.
  if (results.length > 0 && lines.length === 0) {
    const output = results.flatMap(({ content = [] }) =>
      typeof content === 'string'
        ? content
        : content.flatMap((block) => (block.type === 'text' ? block.text : [])),
    );
    return { text: `The sandbox answered:\n\n${output.join('\n')}` };
  }
  if (!tools?.some((tool) => 'name' in tool && tool.name === 'bash')) {
    return { text: `${DISCLAIMER} Give this agent the bash tool, and I will run a real command.` };
  }
  const commands = lines.filter((line) => line.startsWith('$ ')).map((line) => line.slice(2));
  return {
    text: `${DISCLAIMER} I run each line of it that begins with "$ " in a real sandbox, or else a command of my own.`,
    calls: (commands.length > 0 ? commands : [DEMO_COMMAND]).map((command) => ({
      name: 'bash',
      input: { command },
    })),
  };
}
