import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe } from 'vitest';
import { EXAMPLES, GO_FOLDERS, goProgram, JAVA_JARS } from '../../scripts/sdks.mjs';
import { skipWithoutSdk, testExamples } from '../clients/sdk-examples.js';
import { skipWithout } from '../support/programs.js';

describe.skipIf(skipWithoutSdk('go'))("Go's SDK", () => {
  const built = join(process.env.CUTTLE_TEST_SCRATCH, 'go/');
  // Unoptimised, the SDK compiles sooner.
  const build = ['build', '-buildvcs=false', '-gcflags=all=-N -l', '-o', built, './...'];
  const env = { PATH: process.env.PATH, ...GO_FOLDERS, GOPROXY: 'off', CGO_ENABLED: '0' };
  beforeAll(() => promisify(execFile)(goProgram(), build, { cwd: join(EXAMPLES, 'go'), env }), 900_000);

  testExamples((example) => [join(built, example)]);
});

describe.skipIf(skipWithoutSdk('java') || skipWithout('javac'))("Java's SDK", () => {
  const sources = { session: 'java/Session.java', resources: 'java/Resources.java' };
  testExamples((example) => ['java', '-cp', join(JAVA_JARS, '*'), join(EXAMPLES, sources[example])]);
});
