import { onTestFinished, test } from 'vitest';
import { harnessSuite } from '../../src/testing/index.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';

async function ownPostgres() {
  const { url, stop } = await startPostgres();
  onTestFinished(stop);
  return url;
}

test.each(
  harnessSuite({
    harness: 'openai-agents',
    command: [process.execPath, 'examples/harnesses/openai-agents.mjs'],
    newDatabase: skipPostgres ? undefined : ownPostgres,
  }),
)('the example on the OpenAI Agents SDK: $name', ({ run }) => run());
