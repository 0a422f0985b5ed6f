// Turns the outlines of a log into lanes, spans and marks. It keeps only what is open, so it can go on from anywhere.

import type { ProvisionedSandbox } from '../../session/events.js';
import type { CallOutline, Outline, Outlined } from '../../session/log/outline.js';
import { ROLES } from '../../session/state/roles.js';
import { MAIN_HAND } from '../../wire/hands.js';
import type { Lane, MarkKind, Span, TimelinePage } from '../../wire/timeline.js';

export type TimelineItems = Pick<TimelinePage, 'lanes' | 'spans' | 'marks' | 'requests'>;

interface Brain {
  usesCopies?: boolean;
  model?: string;
  running?: Span;
  /** A request, or the wait for its retry. */
  asking?: Span;
  retryDue?: number;
}

interface Call extends CallOutline {
  thread: string;
  position: number;
  /** The stage that it is at, which is none if it has been denied. */
  span?: Span;
}

export interface TimelineState {
  /** How many events it covers. */
  length: number;
  primary: string;
  brains: Map<string, Brain>;
  calls: Map<string, Call>;
  /** The lanes so far that are no brain's, and those of them whose sandbox has been marked as lost. */
  lanes: Set<string>;
  lost: Set<string>;
  servedBy: 'client' | 'server';
  /** The time of the latest event that was not a client's answer, and whether that said that the harness left. */
  heardAt: number;
  hasLeft: boolean;
}

const CLIENT: Lane = { id: 'client', kind: 'client', name: 'client' };

export function emptyTimelineState(primary: string): TimelineState {
  return {
    length: 0,
    primary,
    brains: new Map(),
    calls: new Map(),
    lanes: new Set(),
    lost: new Set(),
    servedBy: 'server',
    heardAt: 0,
    hasLeft: false,
  };
}

export function noTimelineItems(): TimelineItems {
  return { lanes: [], spans: [], marks: [], requests: [] };
}

export function openSpans({ brains, calls }: TimelineState): Span[] {
  const thinking = [...brains.values()].flatMap(({ running, asking }) => [running, asking]);
  return [...thinking, ...[...calls.values()].map(({ span }) => span)].filter((span) => span !== undefined);
}

/** Advances `progress` by one event, and adds whatever that completes to `drawn`. */
export function addToTimeline(progress: TimelineState, drawn: TimelineItems, event: Outlined): void {
  const isClients = isClientsAnswer(progress, event.outline);
  new Step(progress, drawn, event).take();
  if (isClients) return;
  const { is } = event.outline;
  progress.heardAt = event.at;
  if (is === 'left' || is === 'took_over' || is === 'request') progress.hasLeft = is === 'left';
}

/** Such an event is no sign that a harness lives. */
function isClientsAnswer({ calls }: TimelineState, outline: Outline): boolean {
  return outline.is === 'confirmed' || (outline.is === 'result' && calls.get(outline.id)?.on === 'client');
}

class Step {
  private readonly brain: Brain;

  constructor(
    private readonly progress: TimelineState,
    private readonly drawn: TimelineItems,
    private readonly event: Outlined,
  ) {
    this.brain = progress.brains.get(event.thread) ?? {};
    progress.brains.set(event.thread, this.brain);
  }

  take(): void {
    const { progress, drawn, brain } = this;
    const { outline, thread, position, at } = this.event;
    switch (outline.is) {
      case 'opened':
        brain.usesCopies = ROLES[outline.role ?? 'primary'].hands === 'copies';
        drawn.lanes.push({ id: thread, kind: 'brain', name: outline.name, role: outline.role });
        break;
      case 'running':
        brain.running ??= this.begin('running');
        break;
      case 'idle':
        this.rest(brain, at);
        break;
      case 'closed':
        this.rest(brain, at);
        progress.brains.delete(thread);
        break;
      case 'inputs':
        brain.model = outline.model;
        break;
      case 'request':
        this.end(brain.asking, at);
        brain.asking = { ...this.begin('model'), name: outline.model ?? brain.model };
        break;
      case 'retry':
        this.end(brain.asking, at);
        brain.asking = { ...this.begin('retry'), name: brain.model };
        brain.retryDue = outline.due;
        break;
      case 'saved': {
        const lane = this.laneOf({ on: 'hand', where: outline.hand }).id;
        this.end({ ...this.begin('checkpoint'), lane, thread, start: at - outline.ms }, at);
        break;
      }
      case 'usage': {
        const request = brain.asking?.kind === 'model' ? brain.asking : undefined;
        drawn.requests.push({ ...outline.usage, lane: thread, position: request?.position ?? position, at });
        break;
      }
      case 'answered':
        brain.asking = this.end(brain.asking, at, outline.failed ? 'error' : undefined);
        break;
      case 'call': {
        const call: Call = { ...outline.call, thread, position };
        progress.calls.set(call.id, call);
        call.span = this.firstStage(call);
        break;
      }
      case 'confirmed':
        this.confirm(outline);
        break;
      case 'started':
        this.start(outline.id, outline.provisioned);
        break;
      case 'result':
        this.finish(outline);
        break;
      case 'served':
        progress.servedBy = outline.by;
        for (const call of progress.calls.values())
          if (call.on === 'hand' && call.permission === 'allow') call.span = this.firstStage(call);
        break;
      case 'fault':
        this.fault(outline);
        break;
      case 'left':
        this.mark('handover');
        break;
      case 'took_over':
        this.takeOver(outline.epoch);
        break;
      case 'forked':
        this.cutOff();
        this.mark('fork');
        break;
      case 'archived':
        for (const call of progress.calls.values()) call.span = this.end(call.span, at, 'lost');
        break;
      case 'mark':
        this.mark(outline.kind);
    }
  }

  private firstStage(call: Call): Span | undefined {
    if (call.permission === 'deny') return undefined;
    if (call.permission === 'ask') return this.stage(call, 'approval', CLIENT);
    if (call.on === 'client') return this.stage(call, 'answer', CLIENT);
    // An SDK worker does not say when it starts a call.
    const isWorkers = this.progress.servedBy === 'client' && call.on === 'hand' && call.where === MAIN_HAND;
    return this.stage(call, isWorkers ? 'tool' : 'queued', this.laneOf(call));
  }

  private confirm({ id, allowed }: Extract<Outline, { is: 'confirmed' }>): void {
    const call = this.progress.calls.get(id);
    if (!call) return;
    this.end(call.span, this.event.at, allowed ? undefined : 'denied');
    call.permission = allowed ? 'allow' : 'deny';
    call.span = this.firstStage(call);
  }

  private start(id: string, provisioned: ProvisionedSandbox | undefined): void {
    const { calls, lost } = this.progress;
    const { at } = this.event;
    const call = calls.get(id);
    if (!call) return;
    const lane = this.laneOf(call);
    const readyAt = call.span?.start ?? at;
    const start = Math.max(at - (provisioned?.ms ?? 0), readyAt);
    if (provisioned) {
      if (provisioned.after_loss && !lost.has(lane.id))
        this.mark('sandbox_lost', { lane: lane.id, at: start });
      this.end({ ...this.stage(call, provisioned.restored ? 'restore' : 'provision', lane), start }, at);
      lost.delete(lane.id);
    }
    call.span = { ...this.stage(call, 'tool', lane), queued_ms: start - readyAt };
  }

  private finish({ id, failed }: Extract<Outline, { is: 'result' }>): void {
    const call = this.progress.calls.get(id);
    if (!call) return;
    this.progress.calls.delete(id);
    const { span, name: detail, position } = call;
    if (span && span.kind !== 'queued') this.end(span, this.event.at, failed ? 'error' : undefined);
    else this.mark('not_run', { detail, position });
  }

  private fault({ hand, call_id, message: detail }: Extract<Outline, { is: 'fault' }>): void {
    const { calls, lanes, lost } = this.progress;
    const call = calls.get(call_id ?? '');
    const own = hand === undefined ? undefined : this.laneOf({ on: 'hand', where: hand }).id;
    const lane = own !== undefined && lanes.has(own) ? own : this.event.thread;
    const wasRunning = call?.span?.kind === 'tool';
    this.mark(wasRunning && !lost.has(lane) ? 'sandbox_lost' : 'fault', { lane, detail });
    if (!call?.span) return;
    calls.delete(call.id);
    if (wasRunning) lost.add(lane);
    const span: Span = wasRunning ? call.span : { ...call.span, kind: 'provision' };
    this.end(span, this.event.at, wasRunning ? 'lost' : 'error');
  }

  private takeOver(epoch: number): void {
    const { brains, heardAt, hasLeft } = this.progress;
    const { at } = this.event;
    if (!hasLeft) this.mark('crash', { at: heardAt });
    this.end({ ...this.begin('outage'), start: heardAt, at_most: hasLeft ? undefined : true }, at);
    this.mark('takeover', { detail: `Epoch ${epoch}` });
    for (const brain of brains.values()) {
      const { asking, retryDue = at } = brain;
      if (asking?.kind === 'model') brain.asking = this.end(asking, at, 'lost');
      else if (retryDue < at) brain.asking = this.end(asking, retryDue);
    }
  }

  /** A fork inherits open calls, but nothing that was running. */
  private cutOff(): void {
    const { brains, calls, heardAt, lost } = this.progress;
    for (const brain of brains.values()) this.rest(brain, heardAt, 'lost');
    for (const call of calls.values()) {
      if (call.span?.kind !== 'queued') this.end(call.span, heardAt, 'lost');
      call.span = call.permission === 'ask' || call.on === 'client' ? this.firstStage(call) : undefined;
    }
    lost.clear();
  }

  private rest(brain: Brain, at: number, outcome?: Span['outcome']): void {
    brain.asking = this.end(brain.asking, at, outcome);
    brain.running = this.end(brain.running, at);
  }

  private laneOf({ on, where: name }: Pick<Call, 'on' | 'where'>): Lane {
    const kind = on === 'hand' && this.brain.usesCopies ? 'copy' : on;
    return { id: on === 'web' || on === 'client' ? on : `${kind}:${name}`, kind, name };
  }

  private stage({ position, name, thread }: Call, kind: Span['kind'], lane: Lane): Span {
    const { lanes } = this.progress;
    if (!lanes.has(lane.id)) this.drawn.lanes.push(lane);
    lanes.add(lane.id);
    return { kind, lane: lane.id, position, start: this.event.at, end: null, name, thread };
  }

  private begin(kind: Span['kind']): Span {
    const { thread, position, at } = this.event;
    return { kind, lane: thread, position, start: at, end: null };
  }

  private end(span: Span | undefined, at: number, outcome?: Span['outcome']): undefined {
    if (span) this.drawn.spans.push({ ...span, end: Math.max(at, span.start), outcome });
  }

  private mark(kind: MarkKind, more?: Partial<TimelineItems['marks'][number]>): void {
    const { thread, position, at } = this.event;
    this.drawn.marks.push({ kind, lane: thread, position, at, ...more });
  }
}
