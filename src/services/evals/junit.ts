// An eval as JUnit XML, which CI services display: a suite for each variant, and a test for each run.

import { sum } from '../../base/sum.js';
import type { Eval, EvalRun } from '../../wire/evals.js';

type Element = Record<string, unknown>;

/** XML cannot hold these, even escaped. A check's coloured output has some. */
const NOT_XML = /[^\t\n\r\u0020-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;

/** A run that could not be judged is an error, and one that has not ended is skipped. Neither looks like a pass. */
export async function junitOf(
  { id, name, repeat, variants }: Pick<Eval, 'id' | 'name' | 'repeat' | 'variants'>,
  runs: EvalRun[],
): Promise<string> {
  const testsuite = variants.map((variant) => {
    const its = runs.filter((run) => run.variant === variant.name);
    return { '@_name': variant.name, ...countsOf(its), testcase: its.map((run) => testOf(run, repeat)) };
  });
  const { default: Builder } = await import('fast-xml-builder');
  const xml = new Builder({
    ignoreAttributes: false,
    suppressBooleanAttributes: false,
    suppressEmptyNode: true,
    format: true,
  }).build({
    '?xml': { '@_version': '1.0', '@_encoding': 'UTF-8' },
    testsuites: { '@_name': name ?? id, ...countsOf(runs), testsuite },
  });
  return xml.replace(NOT_XML, '\uFFFD');
}

function countsOf(runs: EvalRun[]): Element {
  const count = (element: string): number => runs.filter((run) => elementOf(run) === element).length;
  return {
    '@_tests': runs.length,
    '@_failures': count('failure'),
    '@_errors': count('error'),
    '@_skipped': count('skipped'),
    '@_time': sum(runs.map(({ seconds }) => seconds)).toFixed(3),
  };
}

function testOf(run: EvalRun, repeat: number): Element {
  const element = elementOf(run);
  return {
    '@_classname': run.variant,
    '@_name': repeat > 1 ? `${run.case} #${run.attempt}` : run.case,
    '@_time': run.seconds.toFixed(3),
    ...(element && {
      [element]: { '@_message': run.reason ?? 'It has not ended.', '#text': run.output ?? '' },
    }),
    ...(run.session_id && { 'system-out': `Session ${run.session_id}` }),
  };
}

function elementOf({ status }: EvalRun): 'failure' | 'error' | 'skipped' | undefined {
  if (status === 'passed') return undefined;
  if (status === 'failed') return 'failure';
  return status === 'unjudged' ? 'error' : 'skipped';
}
