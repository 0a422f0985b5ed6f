// What each thing on the timeline is called, and what is said of it.

import {
  Ban,
  CircleStop,
  FoldVertical,
  GitFork,
  LogOut,
  type LucideIcon,
  MessageSquare,
  RefreshCw,
  Scissors,
  Skull,
  TriangleAlert,
  Zap,
} from 'lucide-react';
import type { Lane, MarkKind, Span } from '../../src/wire/timeline.js';
import { cost, duration } from '../format.js';
import { TOKEN_KINDS } from '../tokens.js';
import { contextOf } from './clusters.js';
import type { Item, LaidSpan, MarkItem, RequestItem, SpanItem } from './layout.js';

const READABLE_CHARACTERS = 10;

const SPANS: Record<LaidSpan['kind'], string> = {
  running: 'Running',
  model: 'Model request',
  retry: 'Waiting to retry',
  tool: 'Tool call',
  queued: 'Waiting to start',
  provision: 'Provisioning',
  restore: 'Restoring',
  checkpoint: 'Checkpoint',
  other: 'Other wait',
  approval: 'Approval',
  answer: 'Custom tool',
  outage: 'No harness',
};

const NOTES: Partial<typeof SPANS> = {
  restore: 'A new sandbox, with the files of the last checkpoint.',
  checkpoint: 'The files were being saved. The next call, or the end of the turn, waits for that.',
  other: 'The log does not say what this was for. It may be a harness starting, or a sandbox getting ready.',
};

const OUTCOMES: Record<NonNullable<Span['outcome']>, string> = {
  error: 'failed',
  denied: 'denied',
  lost: 'cut off',
};

export const MARKS: Record<MarkKind, { title: string; icon: LucideIcon; note?: string }> = {
  message: { title: 'Message', icon: MessageSquare },
  interrupt: { title: 'Interrupt', icon: CircleStop },
  compaction: { title: 'Compaction', icon: FoldVertical, note: 'A summary replaced the older context.' },
  trim: { title: 'Trim', icon: Scissors, note: 'Later requests leave something out.' },
  fork: { title: 'Fork', icon: GitFork, note: 'What came before is from another session.' },
  not_run: { title: 'Call not run', icon: Ban },
  crash: {
    title: 'Harness crashed',
    icon: Zap,
    note: 'This is its last event. It crashed at some time between here and the takeover.',
  },
  handover: {
    title: 'Harness left',
    icon: LogOut,
    note: 'Its server was stopping, or sharing out its load.',
  },
  takeover: { title: 'Takeover', icon: RefreshCw, note: 'A new harness went on from the log.' },
  sandbox_lost: { title: 'Sandbox lost', icon: Skull, note: 'It was found dead here.' },
  fault: { title: 'Fault', icon: TriangleAlert },
};

export interface Description {
  title: string;
  note?: string;
  facts: [name: string, value: string][];
}

const TIME = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' } as const;
const clocks = [TIME, { ...TIME, fractionalSecondDigits: 3 } as const].map(
  (options) => new Intl.DateTimeFormat([], options),
);

export function clock(time: number, isExact = true): string {
  return clocks[Number(isExact)]?.format(time) ?? '';
}

/** One request often costs less than a cent. */
export function exactCost(cents: number): string {
  return cents > 0 && cents < 10 ? `$${(cents / 100).toFixed(4)}` : cost(cents);
}

export function share(part: number, whole: number): string {
  return `${Math.floor((100 * part) / Math.max(whole, 1))}%`;
}

export function titleOf(item: Item): string {
  if ('mark' in item) return MARKS[item.mark.kind].title;
  if ('request' in item) return `Context of ${contextOf(item.request).toLocaleString('en')} tokens`;
  const { kind, name, outcome } = item.span;
  const isCall = kind === 'tool' || kind === 'approval' || kind === 'answer' || kind === 'queued';
  return `${SPANS[kind]}${isCall ? `: ${name}` : ''}${outcome ? `, ${OUTCOMES[outcome]}` : ''}`;
}

/** What fits on a bar that has room for about so many characters. Only a long name is ever cut. */
export function labelOf({ span, start, end }: SpanItem, room: number): string | undefined {
  const name =
    span.kind === 'model'
      ? 'Model'
      : span.kind === 'tool' || span.kind === 'answer'
        ? span.name
        : SPANS[span.kind];
  const whole = `${name} · ${span.outcome ? OUTCOMES[span.outcome] : duration(end - start)}`;
  if (whole.length <= room) return whole;
  return Math.min(name?.length ?? 0, READABLE_CHARACTERS) <= room ? name : undefined;
}

export function describe(item: Item, lanes: Lane[]): Description {
  const more = 'mark' in item ? ofMark(item) : 'request' in item ? ofRequest(item) : ofSpan(item, lanes);
  return { ...more, title: titleOf(item), facts: [...more.facts, ['At', clock(item.start)]] };
}

type Told = Omit<Description, 'title'>;

function ofMark({ mark }: MarkItem): Told {
  return { note: mark.detail && mark.kind !== 'takeover' ? mark.detail : MARKS[mark.kind].note, facts: [] };
}

function ofSpan({ span, start, end }: SpanItem, lanes: Lane[]): Told {
  const facts: Told['facts'] = [[span.end === null ? 'So far' : 'Took', duration(end - start)]];
  const caller = lanes.find(({ id }) => id === span.thread);
  if (span.queued_ms) facts.push(['Queued for', duration(span.queued_ms)]);
  if (span.kind === 'model' && span.name) facts.push(['Model', span.name]);
  if (caller) facts.push(['Called by', caller.name]);
  return { facts, note: NOTES[span.kind] };
}

function ofRequest({ request, spent }: RequestItem): Told {
  return {
    facts: [
      ...TOKEN_KINDS.map(([kind, name]): [string, string] => [name, request[kind].toLocaleString('en')]),
      ['Cache hits', share(request.cache_read, contextOf(request))],
      ['Cost', request.cost === null ? 'No price' : exactCost(request.cost)],
      ['Session so far', exactCost(spent)],
    ],
  };
}
