import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { evalCreate } from '../../src/wire/evals.js';
import { useDeployment } from '../support/deployment.js';
import { INSIDE } from '../support/sandboxes.js';
import { ROOT } from '../support/server.js';

const cuttle = useDeployment();
const NO_NETWORK = { networking: { type: 'limited', allowed_hosts: [] } };

const read = (path) => parse(readFileSync(join(ROOT, path), 'utf8'));
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const writing = (files = {}) =>
  Object.entries(files).map(
    ([path, text]) => `mkdir -p ${dirname(path)}; printf %s ${quoted(text)} > ${path}`,
  );

/** A command that does `work` in a fresh workspace and then checks it. Its last line is the verdict. */
const attempt = ({ files, check_files, check }, work) =>
  [
    `${INSIDE} find /workspace -mindepth 1 -delete`,
    ...writing(files),
    `bash -c ${quoted(work)} > /tmp/answer`,
    ...writing(check_files),
    `CUTTLE_ANSWER_FILE=/tmp/answer bash -c ${quoted(check)} >&2 && echo passed >&2 || echo failed >&2`,
  ].join('\n');

describe.each(['starter', 'held-out'])('the %s set', (set) => {
  const file = read(`examples/evals/${set}.yaml`);
  const solutions = read(`test/evals/solutions/${set}.yaml`);

  test('is a valid eval, with a solution for each case', () => {
    expect(evalCreate.parse(file).cases.map(({ name }) => name)).toEqual(Object.keys(solutions));
  });

  test('has checks that pass a solution, and fail an untouched workspace and wrong work', async () => {
    const { bash } = await cuttle.workbench({}, NO_NETWORK);
    for (const task of file.cases) {
      const { solution, also = [], wrong = [], spoiled = [] } = solutions[task.name];
      const right = [solution, ...also];
      const mistakes = ['', 'echo Done.', ...wrong, ...spoiled.map((mistake) => `${solution}\n${mistake}`)];
      for (const work of [...right, ...mistakes]) {
        const { text } = await bash(attempt(task, work));
        const verdict = right.includes(work) ? /passed$/ : /failed$/;
        expect.soft(text, `${task.name}, after: ${work}`).toMatch(verdict);
      }
    }
  }, 180_000);
});
