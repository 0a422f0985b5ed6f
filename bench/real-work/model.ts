// The stand-in that both sides ask, in a process of its own. It plays the job that it is sent, and answers at once,
// as far as the step that each side has been allowed.

import { once } from 'node:events';
import { blocksOf, countTokens } from '../../src/model/stand-in/request.js';
import { startStandIn } from '../../src/testing/index.js';

const [job] = await once(process, 'message');
/** For each side: how far it may go, and the requests that wait there. */
const gates = new Map<string, { steps: number; sessions: number; waiting: (() => void)[] }>();
process.on('message', ({ side, steps, sessions }) => {
  for (const goOn of gates.get(side)?.waiting ?? []) goOn();
  gates.set(side, { steps, sessions, waiting: [] });
});

const { url } = await startStandIn({
  record: false,
  strict: false,
  async script({ system, tools, messages }, headers) {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    const gate = gates.get(headers['user-agent'] === 'cuttle' ? 'cuttle' : 'floor');
    if (step === gate.steps)
      await new Promise<void>((resolve) => {
        if (gate.waiting.push(resolve) === gate.sessions) process.send({ system, tools });
      });
    const images = messages
      .flatMap(({ content }) => blocksOf(content))
      .flatMap((block) => (block.type === 'tool_result' ? blocksOf(block.content) : []))
      .filter((block) => block.type === 'image' && block.source.data.startsWith('iVBORw0KGgo'));
    // The stand-in's own count, without the cost of writing the request out again.
    const imageBytes = images.reduce((sum, { source }) => sum + source.data.length, 0);
    const input_tokens = ((headers['content-length'] - imageBytes) >> 2) + countTokens(images);
    return { usage: { input_tokens }, ...(job[step] ?? { text: `I saw ${images.length} screenshots.` }) };
  },
});
process.send(url);
process.on('disconnect', () => process.exit());
