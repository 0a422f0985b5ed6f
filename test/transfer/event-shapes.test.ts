import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toRequest } from '../../src/harness/context/messages.js';
import { buildContext } from '../../src/harness/context/pipeline.js';
import { messagesBody } from '../../src/model/providers/messages-request.js';
import { plainTarget } from '../../src/model/providers/upstream.js';
import { searchableText } from '../../src/session/event-text.js';
import { assertEvent } from '../../src/session/schemas/logged-event.js';
import { fold, initialState } from '../../src/session/state/state.js';
import { ApiError } from '../../src/wire/errors.js';
import { now } from '../../src/wire/time.js';
import { play } from '../harness/play.js';
import { stories } from '../harness/stories.js';

const WRONG = [undefined, null, '', 'text', 'image', -1, 0, 1e15, true, [], [null], {}, [{}]];

function passes(event) {
  try {
    assertEvent(event);
    return true;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

/** Every object or list within a value, with each of its keys. */
function placesIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

test('whatever is done to a log, the events that pass can be folded, searched and sent to a model', () => {
  const outcomes = { passed: 0, refused: 0 };
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(), fc.constantFrom(...WRONG)), {
    minLength: 50,
    maxLength: 50,
  });
  const harmless = fc.property(stories, edits, (story, changes) => {
    const stamped = [...play(story)].at(-1).log.map((event) => ({
      ...(event.type === 'model.inputs' && { digest: 'digest' }),
      ...structuredClone(event),
      thread_id: 'sthr_1',
      processed_at: now(),
    }));
    const log = stamped.filter(passes);
    for (const [which, where, value] of log.length > 0 ? changes : []) {
      const event = structuredClone(log[which % log.length]);
      const places = placesIn(event);
      const [holder, key] = places[where % places.length];
      holder[key] = structuredClone(value);
      const passed = passes(event);
      outcomes[passed ? 'passed' : 'refused'] += 1;
      if (passed) log[which % log.length] = event;
    }
    const model = { id: story.model };
    log.map(searchableText);
    messagesBody(
      plainTarget(model),
      toRequest(
        buildContext(log, { model, system: null, metadata: {} }, { tools: story.tools, instructions: '' }),
      ),
    );
    for (const tokens of Object.values(log.reduce(fold, initialState(now())).tokens))
      expect(tokens).not.toBeNaN();
  });
  fc.assert(harmless, { seed: 1, numRuns: 200 });
  expect(Math.min(outcomes.passed, outcomes.refused)).toBeGreaterThan(500);
});
