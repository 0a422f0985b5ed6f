// The stand-in, in a process of its own, as a model would be. A message that begins with "$ " is run in bash,
// and with "$* ", on every hand. "Wait 500." is answered after that many milliseconds, and
// "Delegate 3: Hi." gives that many children the task. "Workflow: " is followed by a script to run.
// So is "Script: ", for async tools. "Repeat 5: ls" runs a command that many times, once a response.
// "Take 5 screenshots." calls the tool `screenshot` likewise.

import { setTimeout as sleep } from 'node:timers/promises';
import { startStandIn } from '../../src/testing/index.js';

function answer({ messages, tools }) {
  const { content } = messages.findLast(({ role }) => role === 'user');
  const block = typeof content === 'string' ? { text: content } : content[0];
  if (block.text?.startsWith('Script: '))
    return { calls: [{ name: 'run_script', input: { script: block.text.slice(8) } }] };
  const [, times, repeated] = /^Repeat (\d+): (.*)/.exec(messages[0].content[0].text ?? '') ?? [];
  if (times && messages.filter(({ role }) => role === 'assistant').length < times)
    return {
      calls: [
        tools.some(({ name }) => name === 'exec_command')
          ? { name: 'exec_command', input: { cmd: repeated } }
          : { name: 'bash', input: { command: repeated } },
      ],
    };
  const [, everywhere, command] = /^\$(\*)? (.*)/s.exec(block.text ?? '') ?? [];
  const [, millis] = /^Wait (\d+)\.$/m.exec(block.text ?? '') ?? [];
  if (millis) return sleep(Number(millis), { text: 'Hello.' });
  const [, children, message] = /^Delegate (\d+): (.*)/.exec(block.text ?? '') ?? [];
  if (children)
    return {
      calls: Array(Number(children)).fill({ name: 'send_to_agent', input: { agent: 'bench', message } }),
    };
  const [, script] = /^Workflow: (.*)/s.exec(block.text ?? '') ?? [];
  if (script) return { calls: [{ name: 'workflow', input: { name: 'bench', script } }] };
  const hands = (everywhere && tools[0].input_schema.properties.hand?.enum) || [undefined];
  return command
    ? { calls: hands.map((hand) => ({ name: 'bash', input: { command, hand } })) }
    : { text: 'Hello.' };
}

/** It leaves the counting of tokens to the stand-in, since an image takes few for its bytes. */
function takeScreenshots({ messages }) {
  const asked = messages.findLastIndex(({ role, content }) => role === 'user' && content[0].type === 'text');
  const [, times = 0] = /^Take (\d+) screenshots/.exec(messages[asked].content.at(-1).text) ?? [];
  const taken = messages.slice(asked).filter(({ role }) => role === 'assistant').length;
  return taken < times ? { calls: [{ name: 'screenshot' }] } : { text: 'Hello.' };
}

let latency = 0;
const { url } = await startStandIn({
  record: false,
  strict: false,
  async script(request, headers) {
    if (latency) await sleep(latency);
    if (request.tools?.[0]?.name === 'screenshot') return takeScreenshots(request);
    // Counting tokens, like checking the rules, would take longer than all else that it does with a long request.
    return { usage: { input_tokens: headers['content-length'] >> 2 }, ...(await answer(request)) };
  },
});
process.on('message', (millis: number) => {
  latency = millis;
});
process.send?.(url);
process.on('disconnect', () => process.exit());
