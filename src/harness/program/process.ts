// One run of a program: a process in a jail, from the call of `run` to its answer.

import { addAbortListener } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { MB } from '../../base/units.js';
import type { ProgramConfig } from '../../config/config.js';
import { ModelError } from '../../model/model.js';
import { firstCharacters } from '../../runner/shorten.js';
import { messageOf } from '../../wire/errors.js';
import { HarnessFailure } from '../failure.js';
import type { HarnessContext } from '../harness.js';
import { openGateway } from '../jail/gateway.js';
import type { Jail } from '../jail/jail.js';
import type { Jails } from '../jail/jails.js';
import { findPrivate } from '../jail/private-files.js';
import { guardedModel } from './guarded-model.js';
import type { Launch } from './launch.js';
import { type Call, linesOf, Misconduct, messageIn } from './messages.js';
import { describe, InvalidParams, type Method, methodsOf } from './methods.js';
import { routesFor, SDK_VARIABLES, SdkRequests } from './model-address.js';

interface Program {
  name: string;
  config: ProgramConfig;
  launch: Launch;
}

const RUN_ID = 1;
const CODES = { unknownMethod: -32_601, invalidParams: -32_602, failed: -32_000 };

/** What it may add to the log in one run, leave unread, and have in calls that are open. */
const [MAX_LOGGED_MB, MAX_UNREAD_MB, MAX_OPEN_MB] = [64, 64, 64];
const MAX_OPEN_CALLS = 256;

/** How interpreters and loaders say that a file is missing. */
const MISSING = /No such file|not found|No module named|Cannot find (module|package)|cannot load such file/i;

/** The process does not outlive this call. */
export async function runProgram(program: Program, jails: Jails, context: HarnessContext): Promise<void> {
  const { name, config, launch } = program;
  const hidden = (await Promise.all(launch.shown.map(findPrivate))).flat();
  context.signal.throwIfAborted();
  const env = { ...SDK_VARIABLES, PYTHONUNBUFFERED: '1', ...config.env };
  const jail = jails.start({ ...launch, hidden, env });
  const exchange = new Exchange(program, jail, context);
  try {
    await exchange.run().finally(() => jail.end());
  } catch (error) {
    if (!(error instanceof Misconduct)) throw error;
    const { excess, stderr, complaint } = jail;
    if (exchange.modelFailure && !excess) throw exchange.modelFailure;
    if (stderr.startsWith('bwrap:')) throw new Error(`${name} did not start. ${complaint}`);
    const advice =
      MISSING.test(stderr) &&
      `If it needs files that are not beside its command's, add their folder to harnesses.${name}.folders in the config file.`;
    const sentences = [excess ?? error.message, advice, stderr && `The end of its stderr:\n${stderr}`];
    throw new (advice ? Error : HarnessFailure)(`${name} stopped. ${sentences.filter(Boolean).join(' ')}`);
  }
}

class Exchange {
  /** That of its latest request. If the program then fails, this is taken for the cause. */
  modelFailure: ModelError | undefined;

  private readonly context: HarnessContext;
  private readonly methods: Map<string, Method>;
  private readonly open = new Set<Promise<unknown>>();
  private readonly used = { calls: 0, logged: 0, open: 0 };
  private silence: NodeJS.Timeout | undefined;
  private fail: (error: unknown) => void = () => {};
  private isOver = false;

  constructor(
    private readonly program: Program,
    private readonly jail: Jail,
    context: HarnessContext,
  ) {
    const limit = program.config.max_idle_requests;
    const looping = `It made over ${limit} model requests in a row that led to no tool call. To allow more, set harnesses.${program.name}.max_idle_requests in the config file.`;
    const model = guardedModel(context, limit, () => this.fail(new Misconduct(looping)));
    this.context = { ...context, model };
    this.methods = methodsOf(this.context);
  }

  async run(): Promise<void> {
    const { jail, context } = this;
    const { name, config } = this.program;
    const failed = new Promise<never>((_, reject) => {
      this.fail = reject;
    });
    const stopping = addAbortListener(context.signal, () => this.fail(context.signal.reason));
    const hung = `It did nothing for ${config.silence_seconds} seconds, with no call open. It must flush each line, and answer run. To allow it longer, set harnesses.${name}.silence_seconds in the config file.`;
    this.silence = setTimeout(
      () => this.open.size === 0 && this.fail(new Misconduct(hung)),
      config.silence_seconds * 1000,
    );

    const requests = new SdkRequests(context);
    openGateway(
      jail,
      routesFor((request, http) => this.attend(0, () => this.ask(() => requests.respond(request, http)))),
    ).on('request', () => this.count());
    this.send({ id: RUN_ID, method: 'run', params: describe(context) });
    try {
      await Promise.race([this.listen(), failed]);
    } finally {
      this.isOver = true;
      clearTimeout(this.silence);
      stopping[Symbol.dispose]();
    }
  }

  /** Returns when `run` is answered. */
  private async listen(): Promise<void> {
    const { jail, open, used } = this;
    for await (const line of linesOf(jail.process.stdout)) {
      this.count();
      if (this.isOver) return;
      if (line === '') continue;
      const message = messageIn(line);
      if (message.kind === 'call') await this.take(message, line.length);
      else if (message.id !== RUN_ID)
        throw new Misconduct(
          `It answered ${JSON.stringify(message.id)}, but the only call made to it has the id ${RUN_ID}.`,
        );
      else if (message.failure === undefined) return;
      else throw new Misconduct(`It answered with an error: ${firstCharacters(message.failure, 2000)}`);
      while (open.size >= MAX_OPEN_CALLS || used.open > MAX_OPEN_MB * MB) await Promise.race(open);
    }
    await jail.closed;
    const { exitCode, signalCode } = jail.process;
    throw new Misconduct(`It ended with ${signalCode ?? `exit code ${exitCode}`} before it answered run.`);
  }

  /** Starts a call at once, since its default key is its place in the order. */
  private async take({ id, method: name, params }: Call, size: number): Promise<void> {
    const method = this.methods.get(name);
    const refuse = (code: number, message: string, data?: object): void => {
      if (id == null) this.fail(new Misconduct(`It called ${name} with no id, and that failed: ${message}`));
      else this.send({ id, error: { code, message, data } });
    };
    if (!method)
      return refuse(
        CODES.unknownMethod,
        `No such method. There are: ${[...this.methods.keys()].join(', ')}.`,
      );
    if (method.kind === 'logs') this.used.logged += size;
    if (this.used.logged > MAX_LOGGED_MB * MB)
      throw new Misconduct(`It sent over ${MAX_LOGGED_MB} MB of events and calls in one run.`);

    const call = async (): Promise<unknown> => method.call(params);
    const answered = this.attend(size, method.kind === 'asks' ? () => this.ask(call) : call)
      .then((result) => id == null || this.send({ id, result }))
      .catch((error: unknown) =>
        refuse(
          error instanceof InvalidParams ? CODES.invalidParams : CODES.failed,
          messageOf(error),
          error instanceof ModelError ? { failure: error.failure } : undefined,
        ),
      );
    // Reads come from memory, so a stream of them would give nothing else in the server a turn.
    if (method.kind === 'reads' || id == null) await answered.then(() => setImmediate());
  }

  /** While the program waits for this, its silence is no fault. */
  private attend<Result>(size: number, work: () => Promise<Result>): Promise<Result> {
    if (this.isOver) return Promise.reject(new Error('This run is over.'));
    const result = work();
    const done = (): void => {
      this.open.delete(settled);
      this.used.open -= size;
      if (!this.isOver) this.silence?.refresh();
    };
    const settled = result.then(done, done);
    this.open.add(settled);
    this.used.open += size;
    return result;
  }

  private async ask<Result>(request: () => Promise<Result>): Promise<Result> {
    this.modelFailure = undefined;
    try {
      return await request();
    } catch (error) {
      if (error instanceof ModelError) this.modelFailure = error;
      throw error;
    }
  }

  private count(): void {
    const { name, config } = this.program;
    if (++this.used.calls > config.max_calls)
      this.fail(
        new Misconduct(
          `It made over ${config.max_calls} calls in one run. To allow more, set harnesses.${name}.max_calls in the config file.`,
        ),
      );
  }

  private send(message: object): void {
    const { stdin } = this.jail.process;
    // It is not told that its run was stopped. It is ended.
    if (this.isOver || this.context.signal.aborted) return;
    if (stdin.writableLength > MAX_UNREAD_MB * MB)
      this.fail(new Misconduct(`It left over ${MAX_UNREAD_MB} MB of answers unread on its stdin.`));
    else stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }
}
