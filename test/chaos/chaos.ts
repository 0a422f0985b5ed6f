// Kills servers and sandboxes at random under load, and then checks what was promised.

import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scriptCallOf } from '../../src/session/events.js';
import { type StandIn, startStandIn } from '../../src/testing/index.js';
import { ASYNC } from '../support/async-tools.js';
import { all, ofType } from '../support/conversation.js';
import { WITH_HARNESSES } from '../support/harnesses.js';
import { newStore } from '../support/memory.js';
import { childrenIn } from '../support/team.js';
import { agentParams, childParams, coordinatorParams, improvise, scriptingParams } from './agent.js';
import { audit, distinctEvents, type Evidence, endedByKills } from './audit.js';
import { Dice } from './dice.js';
import { callsIn } from './file-model.js';
import { commandsByHarness, HarnessKiller, harnessAgents, inTermsOf } from './harnesses.js';
import { Network } from './network.js';
import { Nodes } from './nodes.js';
import { Sandboxes } from './sandboxes.js';
import { Service, type Target } from './service.js';
import { User } from './user.js';
import { NOTES } from './work.js';

const SESSIONS_AT_ONCE = 10;
const KILLS_PER_STORM = 50;
/** Kills wait for this much work each, or a slow machine would do little but restart. */
const RESPONSES_PER_KILL = 8;
const MAX_WAIT_FOR_WORK_MS = 3000;
/** Harnesses that are processes take a while to start, after each kill of the server. */
const WITH_PROCESSES = { responsesPerKill: 20, maxWaitMs: 20_000 };
/** A session that has not finished its turn this long after a storm is stuck. */
const PATIENCE_MS = 60_000;

export interface ChaosOptions {
  kills: number;
  seed: string;
  /** Needs a new network namespace. Kills of sandboxes then do not count towards `kills`. */
  cluster?: boolean;
  /** Gives the sessions every harness, and goes on until each has been killed. Only kills of the server and harnesses count. */
  harnesses?: boolean;
  onProgress?: (kills: number) => void;
}

export async function runChaos({ kills, seed, cluster, harnesses, onProgress }: ChaosOptions) {
  const dice = new Dice(seed);
  const network = cluster ? new Network() : undefined;
  const script = improvise(dice.for('model'));
  let chaos: Chaos | undefined;
  const model = await startStandIn({
    record: false,
    script: async (request, headers) => {
      chaos.responses += 1;
      const step = await script(request, headers);
      if (!harnesses) return step;
      void chaos.harnesses.hear(request);
      return { ...step, calls: step.calls.flatMap((call) => inTermsOf(request.tools, call)) };
    },
  });
  const service: Target = network
    ? new Nodes(await network.share(model.url), network)
    : new Service(model.url, harnesses ? WITH_HARNESSES : {});
  try {
    await service.start();
    chaos = new Chaos(service, model, dice, !(cluster || harnesses));
    if (harnesses) chaos.includeHarnesses();
    while (chaos.killed < kills) {
      await chaos.storm(Math.min(chaos.killed + KILLS_PER_STORM, kills));
      onProgress?.(chaos.killed);
    }
    const evidence = await chaos.evidence();
    const { load, breaches } = (await service.findings?.()) ?? {};
    return {
      kills: chaos.kills,
      load: { ...loadOf(evidence), ...load, ...(harnesses && (await chaos.harnessLoad(evidence))) },
      breaches: { ...audit(evidence), ...breaches },
    };
  } finally {
    chaos?.close();
    await service.destroy();
    await model.close();
  }
}

class Chaos {
  readonly kills: Record<string, number> = {};
  killed = 0;
  responses = 0;
  harnesses: HarnessKiller | undefined;
  private readonly users: User[] = [];
  private readonly stores = [];
  private readonly sandboxes: Sandboxes;

  constructor(
    private readonly service: Target,
    private readonly model: StandIn,
    private readonly dice: Dice,
    private readonly countsSandboxes: boolean,
  ) {
    this.sandboxes = new Sandboxes(service.dataDirs().map((folder) => join(folder, 'sandboxes')));
  }

  includeHarnesses() {
    const count = (fault: string) => this.count(fault, true);
    this.harnesses = new HarnessKiller(() => this.service.pid, this.dice.for('harnesses'), count);
  }

  /** Kills until there have been `total` kills. A calm follows, since a restart could revive a stuck session and hide it. */
  async storm(total: number) {
    const environment = await this.service.client.beta.environments.create({ name: 'chaos' });
    const seats = await (this.harnesses ? this.harnessSeats() : this.nativeSeats());
    const store = await newStore(this.service.client, { [NOTES.path]: NOTES.content });
    this.stores.push(store);

    const patience = new AbortController();
    setMaxListeners(0, patience.signal);
    let failure: unknown;
    const fail = (error: unknown) => {
      if (!patience.signal.aborted) failure = error;
      patience.abort();
    };
    const striking = () => (this.killed < total || this.harnesses?.hasTriedEach === false) && !failure;
    let isCalm = false;
    const raging = () => !isCalm && !failure;
    const load = seats.map((seat, index) => {
      const resources = index % 2 === 0 ? [] : [store.resource()];
      const params = () => ({ ...seat(), environment_id: environment.id, resources });
      return this.converse(params, raging, patience.signal).catch(fail);
    });
    if (this.harnesses) this.harnesses.isActive = true;
    await Promise.all([this.killServers(striking).catch(fail), this.killSandboxes(striking).catch(fail)]);
    if (this.harnesses) this.harnesses.isActive = false;
    isCalm = true;
    if (failure) throw failure;

    const deadline = setTimeout(() => patience.abort(), PATIENCE_MS);
    await Promise.all(load);
    clearTimeout(deadline);
    if (failure) throw failure;
    this.sandboxes.collect();
  }

  async evidence(): Promise<Evidence> {
    const { sessions } = this.service.client.beta;
    const [histories, children, logs] = [new Map(), new Map(), new Map()];
    for await (const { id } of sessions.list({ include_archived: true })) {
      histories.set(id, await all(sessions.events.list(id)));
      logs.set(id, await this.logOf(id));
      for (const child of childrenIn(histories.get(id)))
        children.set(child, await all(sessions.threads.events.list(child, { session_id: id })));
    }
    return {
      users: this.users,
      histories,
      children,
      logs,
      memories: (await Promise.all(this.stores.map((store) => store.files())))
        .flatMap(Object.values)
        .join('\n'),
      runs: this.sandboxes.runs,
      refusals: this.model.refusals,
      harnessKills: this.harnesses?.kills,
    };
  }

  async harnessLoad({ histories, harnessKills }: Evidence) {
    const sessions = await all(this.service.client.beta.sessions.list({ include_archived: true }));
    return {
      ...commandsByHarness(sessions, histories),
      'Turns ended by a kill of their harness': endedByKills(
        distinctEvents([...histories.values()]),
        harnessKills,
      ).size,
    };
  }

  close() {
    this.sandboxes.close();
  }

  /** Each seat has one session at a time, and gives the parameters of its next. */
  private async nativeSeats() {
    const { agents } = this.service.client.beta;
    const child = await agents.create(childParams());
    const [free, asking, leading, scripting] = [
      await agents.create(agentParams('always_allow')),
      await agents.create(agentParams('always_ask')),
      await agents.create(coordinatorParams(child.id)),
      await agents.create(scriptingParams()),
    ];
    return Array.from({ length: SESSIONS_AT_ONCE }, (_, index) => () => ({
      agent: [asking, leading, free, scripting, leading][index % 5].id,
      ...([0, 2, 7].includes(index) && ASYNC),
    }));
  }

  private harnessSeats() {
    const dice = this.dice.for(`seats ${this.killed}`);
    return Promise.all(
      harnessAgents().map(async (choices) => {
        const agents = await Promise.all(
          choices.map((params) => this.service.client.beta.agents.create(params)),
        );
        return () => ({ agent: dice.pick(agents).id });
      }),
    );
  }

  private async logOf(id: string) {
    const log = [];
    for (;;) {
      const { data } = await this.service.client.get(`/v1/sessions/${id}/log`, {
        query: { from: log.length },
      });
      if (data.length === 0) return log;
      log.push(...data);
    }
  }

  /** One session after another, some of which are forks of the one before. */
  private async converse(params, raging: () => boolean, patience: AbortSignal) {
    let last: User | undefined;
    while (raging()) {
      const user = new User(this.service.client, this.dice.for(`user ${this.users.length}`), patience);
      this.users.push(user);
      await user.converse(params(), raging, last).catch((error) => {
        if (error.status === undefined) throw error;
        user.refusal = error.message;
      });
      last = user;
    }
  }

  private async killServers(raging: () => boolean) {
    const dice = this.dice.for(`servers ${this.killed}`);
    while (raging()) {
      await this.service.strike(dice, (fault) => this.count(fault, true));
      await (this.harnesses ? this.workOfHarnesses(raging) : this.enoughWork());
    }
  }

  /** Runs beside the kills of servers, so a sandbox also dies while none is there to see it. */
  private async killSandboxes(raging: () => boolean) {
    const dice = this.dice.for(`sandboxes ${this.killed}`);
    while (raging()) {
      if (this.sandboxes.killOne(dice)) this.count('Sandbox, SIGKILL', this.countsSandboxes);
      await (this.harnesses ? this.workOfHarnesses(raging) : this.enoughWork());
      await dice.pause(this.service.sandboxKillMs);
    }
  }

  private async enoughWork() {
    const deadline = performance.now() + MAX_WAIT_FOR_WORK_MS;
    while (this.responses < this.killed * RESPONSES_PER_KILL && performance.now() < deadline) await sleep(20);
  }

  private async workOfHarnesses(raging: () => boolean) {
    const enough = this.harnesses.requests + WITH_PROCESSES.responsesPerKill;
    const deadline = performance.now() + WITH_PROCESSES.maxWaitMs;
    while (raging() && this.harnesses.requests < enough && performance.now() < deadline) await sleep(20);
  }

  private count(fault: string, towardsTotal: boolean) {
    this.kills[fault] = (this.kills[fault] ?? 0) + 1;
    if (towardsTotal) this.killed += 1;
  }
}

/** How much there was to go wrong. */
function loadOf({ users, histories, children, logs, runs }: Evidence) {
  const events = distinctEvents([...histories.values()]);
  const records = distinctEvents([...logs.values()]);
  const done = callsIn(records).filter(({ result }) => !result.is_error);
  const endings = (why: RegExp) =>
    ofType(records, 'hand.ended').filter(({ reason }) => why.test(reason)).length;
  const results = ofType(events, 'agent.tool_result').map(({ content }) => JSON.stringify(content));
  return {
    Sessions: histories.size,
    Events: events.length,
    'Acknowledged sends': users.flatMap(({ acknowledged }) => acknowledged).length,
    Messages: ofType(events, 'user.message').length,
    Interrupts: ofType(events, 'user.interrupt').length,
    Confirmations: ofType(events, 'user.tool_confirmation').length,
    'Custom tool calls': ofType(events, 'agent.custom_tool_use').length,
    Children: children.size,
    'Reports read': ofType(events, 'agent.thread_message_received').length,
    'Answers to workflow scripts': ofType(records, 'workflow.answer').length,
    'Calls by async scripts': records.filter(scriptCallOf).length,
    'Commands run': runs.size,
    'Edits of a shared file': done.filter(({ use, toFiles }) => use.name === 'edit' && toFiles).length,
    'Changes to a memory': done.filter(({ toMemory }) => toMemory).length,
    'Memories merged': done.filter(({ notice }) => notice.includes('both changes')).length,
    'Databases opened in a new sandbox': done.filter(({ output }) => output && output.database !== 'unopened')
      .length,
    Forks: ofType(records, 'session.forked').length,
    'Sandboxes reaped': endings(/idle/),
    'Sandboxes evicted': endings(/place/),
    'Model requests cut off': ofType(events, 'span.model_request_end').filter(({ is_error }) => is_error)
      .length,
    'Calls lost with their sandbox': results.filter((result) => result.includes('is unknown')).length,
    'Notices of a replaced sandbox': results.filter((result) => result.includes('replaced')).length,
    'Notices that name lost changes': results.filter((result) => result.includes('sevt_')).length,
  };
}
