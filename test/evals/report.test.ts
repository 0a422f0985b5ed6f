import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { groupBy } from '../../src/base/group-by.js';
import { junitOf } from '../../src/services/evals/junit.js';
import { reportOf } from '../../src/services/evals/report.js';
import { NO_TOTALS } from '../../src/services/evals/rows.js';
import { corrected, intervalOf, tailsOf } from '../../src/services/evals/statistics.js';
import { sumOf } from '../../src/services/usage/amounts.js';

const STATUSES = { P: 'passed', F: 'failed', U: 'unjudged', R: 'running' };

/** `{a: ['PF', 'U']}` is a variant that passed and failed its first case, and was not judged on its second. */
function runsOf(grid, more = {}) {
  return Object.entries(grid).flatMap(([variant, cases]) =>
    cases.flatMap((letters, index) =>
      [...letters].map((letter, attempt) => ({
        case: `case ${index}`,
        variant,
        attempt: attempt + 1,
        status: STATUSES[letter],
        session_id: 'sesn_1',
        reason: letter === 'P' || letter === 'R' ? null : 'Why',
        output: null,
        usage: sumOf([]),
        steps: 2,
        seconds: 1.5,
        ...more,
      })),
    ),
  );
}

function report(grid) {
  const cases = Object.values(grid)[0].map((_, index) => `case ${index}`);
  const totals = Object.keys(grid).map((name) => ({ name, ...NO_TOTALS }));
  const alike = groupBy(runsOf(grid), (run) => [run.case, run.variant, run.status].join());
  const counts = [...alike.values()].map((runs) => ({ ...runs[0], count: runs.length }));
  return reportOf(cases, totals, counts);
}

const times = (count, letters) => Array(count).fill(letters);

describe('the statistics', () => {
  it("gives Wilson's intervals", () => {
    const rounded = (passed, judged) => intervalOf({ passed, judged }).map((end) => Number(end.toFixed(4)));
    expect(rounded(8, 10)).toEqual([0.4902, 0.9433]);
    expect(rounded(0, 20)).toEqual([0, 0.1611]);
    expect(rounded(1, 1)).toEqual([0.2065, 1]);
  });

  it('gives the same chances as dealing out the runs in every way', () => {
    const sample = fc
      .integer({ min: 1, max: 3 })
      .chain((judged) =>
        fc.record({ judged: fc.constant(judged), passed: fc.integer({ min: 0, max: judged }) }),
      );
    const pairs = fc.array(fc.record({ variant: sample, baseline: sample }), { minLength: 1, maxLength: 3 });
    const ones = (bits) => bits.toString(2).replaceAll('0', '').length;
    const dealt = ({ variant, baseline }) =>
      Array.from({ length: 2 ** (variant.judged + baseline.judged) }, (_, bits) => bits)
        .filter((bits) => ones(bits) === variant.judged)
        .map((bits) => ones(bits % 2 ** (variant.passed + baseline.passed)));
    fc.assert(
      fc.property(pairs, (pairs) => {
        const totals = pairs.map(dealt).reduce((all, one) => all.flatMap((a) => one.map((b) => a + b)));
        const seen = pairs.reduce((total, { variant }) => total + variant.passed, 0);
        const { atLeast, atMost } = tailsOf(pairs);
        expect(atLeast).toBeCloseTo(totals.filter((total) => total >= seen).length / totals.length, 10);
        expect(atMost).toBeCloseTo(totals.filter((total) => total <= seen).length / totals.length, 10);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  it('allows for the number of comparisons', () => {
    expect(corrected([0.04, 0.01, 0.03, 0.5]).map((p) => Number(p.toFixed(6)))).toEqual([
      0.09, 0.04, 0.09, 0.5,
    ]);
  });
});

describe('a report', () => {
  it('counts runs that could not be judged apart, and leaves out those that have not ended', () => {
    const { variants } = report({ a: ['PFU', 'PR'], b: ['U', 'U'] });
    expect(variants).toMatchObject([
      { name: 'a', runs: 4, passed: 2, failed: 1, unjudged: 1, pass_rate: 2 / 3 },
      { name: 'b', runs: 2, passed: 0, failed: 0, unjudged: 2, pass_rate: null, interval: null },
    ]);
  });

  it('marks the cases on which judged variants differ', () => {
    const { cases } = report({ a: ['PF', 'PP', 'PP', 'PF'], b: ['FP', 'PF', 'UU', 'PPFF'] });
    expect(cases.map(({ differs }) => differs)).toEqual([false, true, false, false]);
  });

  it.each([
    [
      { a: times(5, 'F'), b: times(5, 'P') },
      'within_noise',
      "100 points above a's. That is within the noise (p = 0.063)",
    ],
    [{ a: times(6, 'F'), b: times(6, 'P') }, 'better', 'too much to be luck (p = 0.031): b is better.'],
    [{ a: times(6, 'F'), b: times(6, 'P'), c: times(6, 'F') }, 'within_noise', '(p = 0.063)'],
    [
      { a: times(10, 'PPP'), b: times(10, 'PFF') },
      'worse',
      "67 points below a's. That is too much to be luck (p < 0.001)",
    ],
    [{ a: ['PFF', 'PPP', 'FFF'], b: ['PPF', 'PFF', 'PFF'] }, 'within_noise', 'pass equally often'],
    [{ a: ['P', 'U'], b: ['U', 'P'] }, 'unknown', 'no case has a judged run of both'],
  ])('says whether a difference is within the noise: %#', (grid, conclusion, words) => {
    expect(report(grid).comparisons[0]).toMatchObject({
      conclusion,
      summary: expect.stringContaining(words),
    });
  });

  it('does not credit a variant for having been judged only on the easy cases', () => {
    const grid = {
      a: [...times(10, 'PPP'), ...times(10, 'FFF')],
      b: [...times(10, 'PPP'), ...times(10, 'UUU')],
    };
    expect(report(grid).comparisons).toMatchObject([
      { cases: 10, difference: 0, conclusion: 'within_noise' },
    ]);
  });
});

describe('JUnit XML', () => {
  const READ = `import json, sys, xml.etree.ElementTree as tree
shown = lambda e: {'tag': e.tag, **e.attrib, 'text': e.text, 'inner': [shown(each) for each in e]}
print(json.dumps(shown(tree.parse(sys.stdin.buffer).getroot())))`;

  async function read(grid, more) {
    const whole = { id: 'eval_1', name: null, repeat: 4, variants: report(grid).variants };
    const input = await junitOf(whole, runsOf(grid, more));
    return JSON.parse(execFileSync('python3', ['-c', READ], { input, encoding: 'utf8' }));
  }

  it('shows only a pass as a pass', async () => {
    const root = await read({ a: ['PFUR'] });
    expect(root).toMatchObject({ name: 'eval_1', tests: '4', failures: '1', errors: '1', skipped: '1' });
    expect(root.inner[0].inner.map(({ name, inner }) => [name, inner[0].tag])).toEqual([
      ['case 0 #1', 'system-out'],
      ['case 0 #2', 'failure'],
      ['case 0 #3', 'error'],
      ['case 0 #4', 'skipped'],
    ]);
  });

  it('keeps any text as text', async () => {
    const text = `"]]></failure>&amp; '<é😀`;
    const root = await read({ true: ['F'] }, { reason: text, output: `${text}\x1b[0m\0\ud800` });
    expect(root.inner[0]).toMatchObject({ name: 'true' });
    expect(root.inner[0].inner[0].inner[0]).toMatchObject({
      message: text,
      text: `${text}\uFFFD[0m\uFFFD\uFFFD`,
    });
  });
});
