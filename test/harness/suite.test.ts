import { describe, expect, onTestFinished, test } from 'vitest';
import { harnessSuite } from '../../src/testing/index.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';

async function ownPostgres() {
  const { url, stop } = await startPostgres();
  onTestFinished(stop);
  return url;
}
const newDatabase = skipPostgres ? undefined : ownPostgres;

describe.each([
  { harness: 'native' },
  { harness: 'claude-code' },
  { harness: 'three-steps', module: 'examples/harnesses/three-steps.mjs' },
  { harness: 'loop', command: ['python3', 'examples/harnesses/loop.py'] },
])('$harness', (options) => {
  test.each(harnessSuite({ ...options, newDatabase }))('$name', ({ run }) => run());
});

test('the suite fails a harness that repeats a call after a wait', async () => {
  const cases = harnessSuite({ harness: 'forgetful', module: 'test/harness/modules/forgetful.mjs' });
  await expect(cases.find(({ name }) => name === 'confirmation').run()).rejects.toThrow('requires_action');
});
