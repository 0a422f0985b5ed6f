// What is being done to get a sandbox ready, for the clients of the calls that wait for it.

import { firstCharacters } from '../../runner/shorten.js';
import { MAX_STEP_DESCRIPTION, type PreparationStep } from '../../wire/diagnosis.js';
import type { Execution, StepUnderWay } from '../hand.js';
import type { PackageList } from './managers.js';

/** Nobody is told of a wait shorter than this, so a quick start costs no commit. */
const QUIET_MS = 1000;
/** Every sandbox has to start, which a busy machine or a container engine can take seconds over. */
const QUIET_START_MS = 5000;

export type BeginStep = (step: PreparationStep, description: string) => void;

interface Begun extends Omit<StepUnderWay, 'ms'> {
  /** By `performance.now()`. */
  at: number;
}

/** The steps of one hand's sandbox. Several calls may wait for it, from several threads or sessions. */
export class Preparation {
  private readonly watchers = new Set<NonNullable<Execution['preparing']>>();
  private timers: NodeJS.Timeout[] = [];
  private latest: Begun | undefined;
  private announced: Begun | undefined;

  /** Tells `watcher` of each step that is announced during `wait`, and first of one that already has been. */
  async watch<Result>(watcher: Execution['preparing'], wait: () => Promise<Result>): Promise<Result> {
    if (!watcher) return wait();
    this.watchers.add(watcher);
    if (this.announced) watcher(underWay(this.announced));
    return wait().finally(() => this.watchers.delete(watcher));
  }

  /** Each step of `work` lasts until the next begins. */
  async run<Result>(work: (begin: BeginStep) => Promise<Result>): Promise<Result> {
    try {
      return await work((step, description) => this.begin(step, description));
    } finally {
      for (const timer of this.timers) clearTimeout(timer);
      [this.timers, this.latest, this.announced] = [[], undefined, undefined];
    }
  }

  /** A step's timer announces whichever is the latest by then, so a long run of short steps is seen too. */
  private begin(step: PreparationStep, description: string): void {
    this.latest = { step, description: shortened(description), at: performance.now() };
    const quietMs = step === 'start' && !this.announced ? QUIET_START_MS : QUIET_MS;
    this.timers.push(setTimeout(() => this.announce(), quietMs).unref());
  }

  private announce(): void {
    if (!this.latest || this.latest === this.announced) return;
    this.announced = this.latest;
    for (const watcher of this.watchers) watcher(underWay(this.latest));
  }
}

function underWay({ step, description, at }: Begun): StepUnderWay {
  return { step, description, ms: Math.round(performance.now() - at) };
}

function shortened(text: string): string {
  return text.length > MAX_STEP_DESCRIPTION ? `${firstCharacters(text, MAX_STEP_DESCRIPTION - 1)}…` : text;
}

/** Any part of a URL may be a token, so only its scheme is shown. */
export function describeInstall(lists: PackageList[]): string {
  const shown = (name: string): string => name.replace(/:\/\/.*/s, '://…');
  const each = lists.map(({ manager, names }) => `${names.map(shown).join(', ')} (${manager})`);
  return `Installing ${each.join('; ')}`;
}

/** A command's arguments and variables may be secrets, so only the name of its first program is shown. */
export function describeSetup(command: string, index: number, count: number): string {
  const [, program, more] = /^\s*([\w./-]+)(?:\s*$|(\s))/.exec(command) ?? [];
  const hint = program ? `: ${program}${more ? ' …' : ''}` : '';
  return `Running setup command ${index + 1} of ${count}${hint}`;
}
