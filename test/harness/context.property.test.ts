import fc from 'fast-check';
import { expect, test } from 'vitest';
import { frozen } from '../../src/base/frozen.js';
import { contextOf } from '../../src/harness/context/pipeline.js';
import { digestOfEach } from '../../src/model/digest.js';
import { blocksOf, type MessagesRequest } from '../../src/model/stand-in/request.js';
import { findFault } from '../../src/model/stand-in/rules.js';
import type { LoggedEvent } from '../../src/session/events.js';
import { lightened, withBytes } from '../../src/session/light-events.js';
import { play } from './play.js';
import { stories } from './stories.js';

const RUNS = { seed: 1, numRuns: 300 };

test('any log, whichever harness wrote it, gives a request that the stand-in accepts', () => {
  const accepted = fc.property(stories, (story) => {
    for (const { body } of play(story)) expect(findFault(body, { contextWindow: 1e9 })).toBeUndefined();
  });
  fc.assert(accepted, RUNS);
});

test('between trims and changes of its inputs, each request extends the one before', () => {
  const extended = fc.property(stories, (story) => {
    // What a harness writes by itself is open to more until the model has replied, however many turns it makes.
    const steps = story.steps.filter(({ type }) => !/^(agent|own)/.test(type));
    const requests = [...play({ ...story, steps })];
    for (const [index, after] of requests.slice(1).entries()) {
      const before = requests[index];
      if (mayRewrite(before.log, after.log)) continue;
      const [earlier, later] = [partsOf(before.body), partsOf(after.body)];
      // Until the model has replied to it, the last turn is open to more input.
      const replied = repliesIn(after.body) > repliesIn(before.body);
      const settled = replied ? earlier.length : earlier.findLastIndex((part) => part?.role === 'user');
      expect(later.slice(0, settled)).toEqual(earlier.slice(0, settled));
    }
  });
  fc.assert(extended, RUNS);
});

test('light events give the same request as whole ones, once its bytes are read', async () => {
  const alike = fc.asyncProperty(stories, async (story) => {
    const agent = { model: { id: story.model }, system: story.system, metadata: {} };
    const requestOf = (log) => contextOf(log, agent, { tools: story.tools, instructions: '' });
    for (const { log } of play(story)) {
      const light = requestOf(log.map(lightened));
      const messages = await withBytes(light.messages, async (at) =>
        log.find(({ position }) => position === at),
      );
      expect(JSON.stringify({ ...light, messages })).toBe(JSON.stringify(requestOf(log)));
    }
  });
  await fc.assert(alike, { ...RUNS, numRuns: 100 });
});

test('what is remembered of earlier requests changes none, even of a log with an event left out', () => {
  const alike = fc.property(stories, fc.nat(), (story, gap) => {
    const agent = { model: { id: story.model }, system: story.system, metadata: {} };
    const messagesOf = (log) => contextOf(log, agent, { tools: story.tools, instructions: '' }).messages;
    for (const { log } of play(story))
      for (const events of [log, log.toSpliced(gap % log.length, 1)])
        expect(digestOfEach(messagesOf(events))).toBe(digestOfEach(messagesOf(structuredClone(events))));
  });
  fc.assert(alike, { ...RUNS, numRuns: 100 });
});

test('a request holds the very messages that the one before did, but for its end', () => {
  const log = [];
  const append = (event) => log.push(frozen({ ...event, id: `sevt_${log.length}`, position: log.length }));
  const step = () => {
    const content = [{ type: 'text', text: `Number ${log.length}.` }];
    append({ type: 'user.message', content });
    append({ type: 'model.response', response: { content } });
    return contextOf(log, { model: { id: 'm' }, metadata: {} }, { tools: [], instructions: '' }).messages;
  };
  const [before, after] = Array.from({ length: 10 }, step).slice(-2);
  expect(after.filter((message) => !before.includes(message))).toEqual(after.slice(-6));
});

/** A request in the order that the provider caches it. The marks that ask for that are left out, since they move. */
function partsOf({ tools, system, messages }: MessagesRequest) {
  const unmarked = ({ cache_control, ...block }) => block;
  return [
    tools,
    system,
    ...messages.map(({ role, content }) => ({ role, content: blocksOf(content).map(unmarked) })),
  ];
}

function repliesIn({ messages }: MessagesRequest) {
  return messages.filter(({ role }) => role === 'assistant').length;
}

function mayRewrite(before: LoggedEvent[], after: LoggedEvent[]) {
  const added = after.slice(before.length);
  if (added.some(({ type }) => type.startsWith('context.') || type === 'model.inputs')) return true;
  // Past 20 images and documents, a new one may push out the oldest.
  return mediaIn(added) > 0 && mediaIn(after) > 20;
}

function mediaIn(events: LoggedEvent[]) {
  return events.flatMap(({ content }) => content ?? []).filter(({ type }) => /image|document/.test(type))
    .length;
}
