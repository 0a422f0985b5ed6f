import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { anyOf } from '../../base/deadline.js';
import type { Metrics } from '../../base/metrics.js';
import { Mutex } from '../../base/mutex.js';
import type { ModelCall } from '../../model/messages/request.js';
import { toMessage, type WireMessage } from '../../model/messages/response.js';
import type { ModelResponse, ModelUsage, Provider, RespondOptions, SpentSoFar } from '../../model/model.js';
import { costOf, hasPrice, type PriceConfig } from '../../model/prices.js';
import { estimateRequest, usageSoFar } from '../../model/token-estimate.js';
import { labelsOf, requestCounts } from '../../session/log/charges.js';
import { requireUnderLimit } from '../../session/rules/limits.js';
import { notLimitable } from '../../session/state/budget.js';
import type { Caller } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { limitsOn } from '../../store/limit-rows.js';
import { addCharge, countsOf } from '../../store/usage-rows.js';
import { ApiError } from '../../wire/errors.js';
import { now } from '../../wire/time.js';
import type { SpendLimits } from '../usage/limits.js';

/** A server that is killed has counted each response up to this long before. */
const SAVE_EVERY_MS = 2000;

interface Parts {
  provider: Provider;
  spendLimits: SpendLimits;
  database: Database;
  config: PriceConfig;
  metrics: Metrics;
  logger: Logger;
}

/** One call: the id of its message, and who pays. */
export interface Spender extends Caller {
  id: string;
}

type CallOptions = Pick<RespondOptions, 'signal' | 'onSpent' | 'onBlock'>;

/** Calls to a model that belong to no session. Each fails with a `ModelError`, or with its signal's reason. */
export class Messages {
  private readonly running = new Set<Promise<unknown>>();
  private readonly closed = new AbortController();

  constructor(private readonly parts: Parts) {
    setMaxListeners(0, this.closed.signal);
  }

  async create(spender: Spender, call: ModelCall, options: CallOptions): Promise<WireMessage> {
    const message = toMessage(spender.id, await this.respond(spender, call, options));
    const { receipt } = spender;
    if (receipt) await this.parts.database.write((sql) => receipt(sql, message));
    return message;
  }

  /** However it ends, what it used is on disk first. */
  respond(spender: Spender, call: ModelCall, options: CallOptions): Promise<ModelResponse> {
    const response = anyOf([options.signal, this.closed.signal], (signal) =>
      this.metered(spender, call, { ...options, signal }),
    );
    this.running.add(response);
    return response.finally(() => this.running.delete(response));
  }

  async count(
    { model, request }: ModelCall,
    signal: AbortSignal,
  ): Promise<{ tokens: number; isEstimate: boolean }> {
    const counted = await this.parts.provider.countTokens?.(model, request, signal);
    return { tokens: counted ?? estimateRequest(request), isEstimate: counted === undefined };
  }

  async close(): Promise<void> {
    this.closed.abort(new ApiError(503, 'The server is shutting down.'));
    await Promise.allSettled(this.running);
  }

  private async metered(
    { workspaceId, payer }: Spender,
    { model, request }: ModelCall,
    options: CallOptions,
  ): Promise<ModelResponse> {
    const { provider, spendLimits, config, metrics, logger } = this.parts;
    const account = { workspaceId, ...payer };
    const limit = await spendLimits.foremostOn(account);
    requireUnderLimit(limit);
    if (limit && !hasPrice(config, model)) throw notLimitable(limit, model);

    const day = now().slice(0, 10);
    const saves = new Mutex();
    let saved = countsOf(() => 0);
    // An estimate may have been too high, so what is added may be negative.
    const save = (usage: ModelUsage): Promise<void> =>
      saves.run(async () => {
        const total = requestCounts(usage, costOf(config, model, usage));
        const charge = { day, model: model.id, counts: countsOf((name) => total[name] - saved[name]) };
        await this.parts.database.write(async (sql) =>
          addCharge(sql, account, charge, await limitsOn(sql, account)),
        );
        saved = total;
      });

    let spent: SpentSoFar | undefined;
    let response: ModelResponse | undefined;
    const saving = setInterval(() => {
      if (spent && saves.length === 0)
        save(usageSoFar(request, spent)).catch((err: unknown) =>
          logger.warn({ err }, 'could not save usage'),
        );
    }, SAVE_EVERY_MS);
    try {
      response = await provider.respond(model, request, {
        ...options,
        onProgress() {},
        onSpent(soFar) {
          spent = soFar;
          options.onSpent?.(soFar);
        },
      });
      return response;
    } finally {
      clearInterval(saving);
      // A provider that has yet to answer may be reading the prompt, and charges for that.
      if (options.signal.aborted) spent ??= { characters: 0 };
      const usage = response?.usage ?? (spent && usageSoFar(request, spent));
      if (usage) {
        await save(usage);
        metrics.usage.add(labelsOf(account, model.id), saved);
      }
    }
  }
}
