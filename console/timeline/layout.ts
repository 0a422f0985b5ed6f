// Places a story on the axis, and in rows. Pure, and the same at any zoom.

import { groupBy } from '../../src/base/group-by.js';
import type { Lane, Mark, RequestUsage, Span } from '../../src/wire/timeline.js';
import { type Gap, type Interval, idleIn, Scale } from './scale.js';
import type { Story } from './use-timeline.js';

/** Beyond so many calls at once, they share the last row. */
const MAX_ROWS = 12;
/** A shorter wait or checkpoint is only counted, and not drawn. */
const LEAST_DRAWN_MS = 50;
const LANE_ORDER: Lane['kind'][] = ['brain', 'hand', 'copy', 'mcp', 'web', 'client'];

interface Placed extends Interval {
  /** Lasts as the story grows, and as an open span ends. */
  key: string;
  position: number;
  left: number;
  right: number;
}

/** `other` is a time when the session had work, and the log names nothing that it waited for. */
export type LaidSpan = Omit<Span, 'kind'> & { kind: Span['kind'] | 'other' };
type TimedSpan = Interval & { span: LaidSpan };

export type SpanItem = Placed & { span: LaidSpan };
export type MarkItem = Placed & { mark: Mark };
/** It reaches as far as its brain's next request. `spent` is the session's cost with it. */
export type RequestItem = Placed & { request: RequestUsage; spent: number };
export type Item = SpanItem | MarkItem | RequestItem;

export interface LaidLane extends Lane {
  running: SpanItem[];
  rows: SpanItem[][];
  marks: MarkItem[];
  /** Those of its conversation. */
  requests: RequestItem[];
}

export interface Layout {
  scale: Scale;
  lanes: LaidLane[];
  /** Each of these is in order of time. */
  spans: SpanItem[];
  marks: MarkItem[];
  outages: SpanItem[];
  /** What the session was charged for, which leaves out what a fork inherited. */
  charges: RequestItem[];
}

export function layOut(story: Story, now: number): Layout {
  const whole = extentOf(story, now);
  const logged = [...story.spans, ...story.open].map((span) => ({
    span,
    start: span.start,
    end: span.end ?? whole.end,
  }));
  const timed = [...logged, ...otherWaits(logged, whole)].sort((a, b) => a.start - b.start || a.end - b.end);
  const ofKind = (kind: Span['kind']): TimedSpan[] => timed.filter(({ span }) => span.kind === kind);
  const gaps = ofKind('outage').map(
    ({ span, start, end }): Gap => ({ kind: span.at_most ? 'silence' : 'outage', start, end }),
  );
  const scale = new Scale(whole, ofKind('running'), gaps);
  const place = (kind: string, position: number, start: number, end: number): Placed => {
    return {
      key: `${kind} ${position}`,
      position,
      start,
      end,
      left: scale.placeOf(start),
      right: scale.placeOf(end),
    };
  };

  const spans = timed.map(({ span, start, end }) =>
    Object.assign(place(span.kind === 'other' ? `other ${start}` : span.kind, span.position, start, end), {
      span,
    }),
  );
  const marks = story.marks
    .map((mark) => Object.assign(place(mark.kind, mark.position, mark.at, mark.at), { mark }))
    .sort((a, b) => a.start - b.start);
  const forkedAt = story.marks.findLast(({ kind }) => kind === 'fork')?.position ?? -1;
  const askedAt = new Map(ofModel(story.spans));
  let spent = 0;
  const requests = story.requests.map((request) => {
    const { position, at, cost, aside } = request;
    if (position > forkedAt) spent += cost ?? 0;
    const start = aside ? at : (askedAt.get(position) ?? at);
    return Object.assign(place('request', position, start, at), { request, spent });
  });

  const spansIn = groupBy(spans, ({ span }) => span.lane);
  const marksIn = groupBy(marks, ({ mark }) => mark.lane);
  const requestsIn = groupBy(requests, ({ request }) => (request.aside ? '' : request.lane));
  const lanes = story.lanes
    .toSorted((a, b) => LANE_ORDER.indexOf(a.kind) - LANE_ORDER.indexOf(b.kind))
    .map((lane): LaidLane => {
      const own = spansIn.get(lane.id) ?? [];
      const running = joined(own.filter(({ span }) => span.kind === 'running'));
      return {
        ...lane,
        running,
        rows: inRows(own.filter(isBar)),
        marks: marksIn.get(lane.id) ?? [],
        requests: (requestsIn.get(lane.id) ?? []).map((item, index, all) => ({
          ...item,
          right: all[index + 1]?.left ?? Math.max(running.at(-1)?.right ?? 0, item.right),
        })),
      };
    });
  const outages = spans.filter(({ span }) => span.kind === 'outage');
  return {
    scale,
    lanes,
    spans,
    marks,
    outages,
    charges: requests.filter(({ position }) => position > forkedAt),
  };
}

/** Each is put with the brain of whatever came before it, and leads to that event. */
function otherWaits(logged: TimedSpan[], whole: Interval): TimedSpan[] {
  const running = logged.filter(({ span }) => span.kind === 'running');
  const named = logged.filter(({ span }) => span.kind !== 'running');
  const causes = new Map([
    ...running.map(({ start, span }) => [start, span] as const),
    ...named.map(({ end, span }) => [end, span] as const),
  ]);
  return idleIn(whole, [...named, ...idleIn(whole, running)]).flatMap(({ start, end }) => {
    const before = causes.get(start);
    if (!before) return [];
    const { lane, thread = lane, position } = before;
    return { span: { kind: 'other', lane: thread, position, start, end }, start, end };
  });
}

/** Those that overlap become one, as on the lane of a workflow run. They are in order of their start. */
function joined(items: SpanItem[]): SpanItem[] {
  const apart: SpanItem[] = [];
  for (const item of items) {
    const last = apart.at(-1);
    if (!last || last.end <= item.start) apart.push({ ...item });
    else if (item.end > last.end) [last.end, last.right] = [item.end, item.right];
  }
  return apart;
}

function isBar({ span: { kind }, start, end }: SpanItem): boolean {
  if (kind === 'other' || kind === 'checkpoint') return end - start >= LEAST_DRAWN_MS;
  return kind !== 'running' && kind !== 'outage';
}

function ofModel(spans: Span[]): [position: number, start: number][] {
  return spans.filter(({ kind }) => kind === 'model').map(({ position, start }) => [position, start]);
}

function extentOf({ spans, open, marks }: Story, now: number): Interval {
  const whole = { start: Number.POSITIVE_INFINITY, end: open.length > 0 ? now : 0 };
  const reach = (start: number, end: number | null): void => {
    whole.start = Math.min(whole.start, start);
    whole.end = Math.max(whole.end, end ?? start);
  };
  for (const { start, end } of [...spans, ...open]) reach(start, end);
  for (const { at } of marks) reach(at, at);
  return whole;
}

/** Each goes in the first row that is free. A queued call is shown only when it waits for something other than a call. */
function inRows(items: SpanItem[]): SpanItem[][] {
  const rows: SpanItem[][] = [[]];
  const isBusy = items.some(({ span }) => span.end === null && span.kind === 'tool');
  const waiting = isBusy ? undefined : items.find(({ span }) => span.kind === 'queued');
  for (const item of items) {
    if (item.span.kind === 'queued' && item !== waiting) continue;
    const free = rows.find((row) => (row.at(-1)?.end ?? 0) <= item.start);
    if (free || rows.length === MAX_ROWS) (free ?? rows.at(-1))?.push(item);
    else rows.push([item]);
  }
  return rows;
}

/** All that can be chosen in a lane, in order of time. */
export function itemsOf({ rows, marks }: LaidLane): Item[] {
  return [...marks, ...rows.flat()].sort((a, b) => a.start - b.start);
}
