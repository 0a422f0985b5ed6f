import { join } from 'node:path';
import { describe } from 'vitest';
import { EXAMPLES, PYTHON } from '../../scripts/sdks.mjs';
import { skipWithoutSdk, testExamples } from './sdk-examples.js';

describe.skipIf(skipWithoutSdk('python'))("Python's SDK", () => {
  testExamples((example) => [PYTHON, join(EXAMPLES, `python/${example}.py`)]);
});
