// Runs one script in QuickJS, inside WebAssembly, where there is no file, network, timer or real clock.

import { types } from 'node:util';
import { createContext, runInContext } from 'node:vm';
import { type JSValueHandle, QuickJS } from 'quickjs-wasi';
import type { Answer, Program, ScriptEnd, ScriptLimits, ScriptRequest, Step } from './script.js';
import { asFunction, awaitingLastCall, withoutExport } from './source.js';

/** Runs before the script. It defines the script's functions, starts it, and gives the function that hands it an answer. */
const PRELUDE = `(names, request, finish) => {
  const { parse, stringify } = JSON;
  const waiting = new Map();
  const define = (name, call) => {
    const [, object, method] = /^(?:(\\w+)\\.)?(.*)$/s.exec(name);
    (object ? (globalThis[object] ??= {}) : globalThis)[method] = call;
  };
  // JSON alone shows an error, a promise, a map and a set as {}, and refuses a BigInt.
  const shown = (_, value) => {
    if (value instanceof Error || typeof value === 'bigint') return String(value);
    if (value instanceof Promise) return '[a promise that was not awaited]';
    return value instanceof Map || value instanceof Set ? [...value] : value;
  };
  const { asks, tells } = parse(names);
  for (const name of tells) define(name, (...args) => void request(name, stringify(args, shown)));
  for (const name of asks)
    define(name, async (...args) => {
      const answer = Promise.withResolvers();
      waiting.set(request(name, stringify(args, shown)), answer);
      const { value, error } = await answer.promise;
      if (error !== undefined) throw new Error(error);
      return value;
    });
  const describe = (error) => {
    if (!(error instanceof Error)) return typeof error === 'string' ? error : stringify(error) ?? String(error);
    const [, line] = /script:(\\d+)/.exec(error.stack) ?? [];
    return line ? error + ' (line ' + line + ')' : String(error);
  };
  return {
    start: (main) =>
      main()
        .then((value) => finish('returned', stringify(value, shown)))
        .catch((error) => finish('error', describe(error))),
    reject: (error) => finish('error', describe(error)),
    answer(json) {
      const answer = parse(json);
      waiting.get(answer.to)?.resolve(answer);
      waiting.delete(answer.to);
    },
  };
}`;

const MAX_ERROR_CHARACTERS = 2000;

export class Interpreter {
  private vm!: QuickJS;
  private controls: { answer: JSValueHandle; reject: JSValueHandle } | undefined;
  private clock: number;

  private made: ScriptRequest[] = [];
  private readonly open = new Set<number>();
  /** The rejected promises that have no handler yet, by identity. Each is held, so that no other takes its identity. */
  private readonly unhandled = new Map<number, { promise: JSValueHandle; reason: JSValueHandle }>();
  private returned: ScriptEnd | undefined;
  private end: ScriptEnd | undefined;

  private readonly used = { requests: 0, characters: 0, answerCharacters: 0, cpuSeconds: 0 };
  private cpuDeadline = 0;

  private constructor(
    private readonly program: Program,
    private readonly limits: ScriptLimits,
  ) {
    this.clock = program.startedAt;
  }

  static async create(wasm: Uint8Array, program: Program, limits: ScriptLimits): Promise<Interpreter> {
    const interpreter = new Interpreter(program, limits);
    interpreter.vm = await QuickJS.create({
      wasm,
      memoryLimit: limits.memoryBytes,
      timezoneOffset: 0,
      interruptHandler: () => interpreter.mustStop(),
      onUnhandledRejection: interpreter.trackRejection,
      wasi: (memory: { buffer: ArrayBuffer }) => ({
        clock_time_get(_clock: number, _precision: bigint, result: number): number {
          new DataView(memory.buffer).setBigUint64(result, BigInt(interpreter.clock) * 1_000_000n, true);
          return 0;
        },
      }),
    });
    return interpreter;
  }

  step(answers: readonly Answer[]): Step {
    const { limits, used } = this;
    const before = cpuSeconds();
    this.made = [];
    this.cpuDeadline = before + limits.cpuSeconds - used.cpuSeconds;
    try {
      withDeadline(() => this.run(answers), limits.stepSeconds);
    } catch (error) {
      this.fail(this.explain(error));
    }
    used.cpuSeconds += cpuSeconds() - before;
    if (this.open.size === 0) this.fail('The script waits for a promise that nothing can settle.');
    return { requests: this.made, end: this.end };
  }

  private run(answers: readonly Answer[]): void {
    const { vm, used, limits } = this;
    this.controls ??= this.start();
    this.settle(this.controls.reject);
    for (const answer of answers) {
      if (this.end) return;
      this.clock = Math.max(this.clock, answer.at);
      this.open.delete(answer.to);
      const text = JSON.stringify(answer);
      used.answerCharacters += text.length;
      if (used.answerCharacters > limits.answerCharacters) {
        this.fail(`The script's calls gave it more than ${megabytes(limits.answerCharacters)} in all.`);
        return;
      }
      const json = vm.newString(text);
      vm.callFunction(this.controls.answer, vm.undefined, json).dispose();
      json.dispose();
      this.settle(this.controls.reject);
    }
  }

  /** Runs it until it can only wait, and sees whether that is its end. */
  private settle(reject: JSValueHandle): void {
    const { vm } = this;
    vm.executePendingJobs();
    const [rejection] = this.unhandled.values();
    if (rejection && !this.end && (this.program.outlivesReturn || this.returned))
      vm.callFunction(reject, vm.undefined, rejection.reason);
    if (this.open.size === 0) this.end ??= this.returned;
  }

  private readonly trackRejection = (
    promise: JSValueHandle,
    reason: JSValueHandle,
    isHandled: boolean,
  ): void => {
    const { identity } = promise;
    const known = this.unhandled.get(identity);
    known?.promise.dispose();
    known?.reason.dispose();
    if (isHandled) this.unhandled.delete(identity);
    else this.unhandled.set(identity, { promise: promise.dup(), reason: reason.dup() });
  };

  private start(): { answer: JSValueHandle; reject: JSValueHandle } {
    const { vm } = this;
    const { source, asks, tells } = this.program;
    const controls = vm.callFunction(
      vm.evalCode(PRELUDE, 'prelude'),
      vm.undefined,
      vm.newString(JSON.stringify({ asks, tells })),
      vm.newFunction('request', (name, args) => vm.newNumber(this.request(String(name), String(args)))),
      vm.newFunction('finish', (how, text) => {
        this.finish(String(how), text?.isUndefined ? undefined : String(text));
        return vm.undefined;
      }),
    );
    vm.callFunction(controls.getProp('start'), vm.undefined, this.compile(source));
    return { answer: controls.getProp('answer'), reject: controls.getProp('reject') };
  }

  private compile(source: string): JSValueHandle {
    let plain: JSValueHandle;
    try {
      plain = this.vm.evalCode(asFunction(source), 'script');
    } catch (error) {
      const mended = withoutExport(source, lineOf(error) ?? 0);
      if (mended === undefined || this.mustStop()) throw error;
      return this.compile(mended);
    }
    for (const guess of awaitingLastCall(source)) {
      try {
        return this.vm.evalCode(guess, 'script');
      } catch {
        // That call is not the last statement.
      }
    }
    return plain;
  }

  private request(name: string, json: string): number {
    const number = this.used.requests++;
    if (number >= this.limits.requests)
      this.fail(`The script made more than ${this.limits.requests.toLocaleString('en')} calls.`);
    this.count(json, `The script gave ${name}()`);
    if (this.end) return number;
    // A script that redefines `toJSON` can make that any value.
    const args: unknown = JSON.parse(json);
    this.made.push({ number, name, args: Array.isArray(args) ? args : [args] });
    if (this.program.asks.includes(name)) this.open.add(number);
    return number;
  }

  private finish(how: string, text: string | undefined): void {
    if (how === 'error') this.fail(text ?? 'The script failed.');
    else this.count(text ?? '', 'The script returned');
    this.returned = { returned: text };
    // With no result and calls open, its work is still going on in functions that it did not await.
    const isUnfinished = text === undefined && this.open.size > 0;
    if (!this.program.outlivesReturn && !isUnfinished) this.end ??= this.returned;
  }

  private count({ length }: string, did: string): void {
    const { valueCharacters, allCharacters } = this.limits;
    this.used.characters += length;
    if (length > valueCharacters) this.fail(`${did} more than ${megabytes(valueCharacters)} of JSON.`);
    if (this.used.characters > allCharacters)
      this.fail(`The script's calls held more than ${megabytes(allCharacters)} of JSON in all.`);
  }

  private mustStop(): boolean {
    if (cpuSeconds() > this.cpuDeadline)
      this.fail(`The script computed for more than ${this.limits.cpuSeconds} seconds.`);
    return this.end !== undefined;
  }

  /** An error that the script could not catch. */
  private explain(error: unknown): string {
    const { message } = types.isNativeError(error) ? error : new Error(String(error));
    if (message === 'out of memory')
      return `The script used more than ${megabytes(this.limits.memoryBytes)} of memory.`;
    if (message.startsWith('Script execution timed out'))
      return `The script computed for more than ${this.limits.stepSeconds} seconds without a pause.`;
    const line = lineOf(error);
    return line ? `${String(error)} (line ${line})` : String(error);
  }

  private fail(error: string): void {
    this.end ??= { error: error.slice(0, MAX_ERROR_CHARACTERS).toWellFormed() };
  }
}

const deadlineContext = createContext();

/** Node's own deadline stops anything, even if the server is not there to kill this process. */
export function withDeadline(work: () => void, seconds: number): void {
  runInContext('work()', Object.assign(deadlineContext, { work }), { timeout: seconds * 1000 });
}

function lineOf(error: unknown): number | undefined {
  const [, line] = /script:(\d+)/.exec((types.isNativeError(error) && error.stack) || '') ?? [];
  return line ? Number(line) : undefined;
}

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function megabytes(bytes: number): string {
  return `${bytes / (1024 * 1024)} MB`;
}
