// Maps times to places on the axis. A place is in milliseconds too, but a long gap takes up only a few of them.

/**
 * The shortest gap that is folded. An outage is worth more room than a pause between two messages.
 * A `silence` ends with the discovery of a crash, and may have been work for all but its last moment.
 */
const FOLDED_MS = { idle: 3000, outage: 60_000, silence: 600_000 };
/** The most that one fold takes, and that all take together, as shares of the unfolded time. */
const SHARE = { each: 0.035, all: 0.25 };
const LEAST_MS = 50;

export interface Interval {
  start: number;
  end: number;
}

export interface Gap extends Interval {
  kind: keyof typeof FOLDED_MS;
}

export interface Fold extends Gap {
  left: number;
  right: number;
}

export class Scale {
  readonly folds: Fold[] = [];
  readonly size: number;

  /** `busy` are the times at which some thread had work. Outages lie within those. */
  constructor(
    private readonly whole: Interval,
    busy: Interval[],
    outages: Gap[],
  ) {
    const gaps = [...idleIn(whole, busy), ...outages]
      .filter(({ kind, start, end }) => end - start >= FOLDED_MS[kind])
      .sort((a, b) => a.start - b.start);
    const unfolded = gaps.reduce((left, { start, end }) => left - (end - start), whole.end - whole.start);
    const room = Math.max(unfolded, LEAST_MS) * Math.min(SHARE.each, SHARE.all / gaps.length);
    for (const gap of gaps.filter(({ start, end }) => end - start > room)) {
      const left = this.placeOf(gap.start);
      this.folds.push({ ...gap, left, right: left + room });
    }
    this.size = Math.max(this.placeOf(whole.end), LEAST_MS);
  }

  placeOf(time: number): number {
    const fold = lastFrom(this.folds, ({ start }) => start <= time);
    if (!fold) return time - this.whole.start;
    const { start, end, left, right } = fold;
    return time >= end ? right + (time - end) : left + ((time - start) / (end - start)) * (right - left);
  }

  timeAt(place: number): number {
    const fold = lastFrom(this.folds, ({ left }) => left <= place);
    if (!fold) return this.whole.start + place;
    const { start, end, left, right } = fold;
    return place >= right ? end + (place - right) : start + ((place - left) / (right - left)) * (end - start);
  }

  isFolded(time: number): boolean {
    return time < (lastFrom(this.folds, ({ start }) => start < time)?.end ?? time);
  }
}

/** The parts of `whole` that none of `busy` covers. */
export function idleIn(whole: Interval, busy: Interval[]): Gap[] {
  const gaps: Gap[] = [];
  let reached = whole.start;
  for (const { start, end } of [
    ...busy.toSorted((a, b) => a.start - b.start),
    { ...whole, start: whole.end },
  ]) {
    if (start > reached) gaps.push({ kind: 'idle', start: reached, end: start });
    reached = Math.max(reached, end);
  }
  return gaps;
}

/** The last of the leading items for which `holds` is true. */
function lastFrom<Item>(items: Item[], holds: (item: Item) => boolean): Item | undefined {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const item = items[middle];
    if (item && holds(item)) low = middle + 1;
    else high = middle;
  }
  return items[low - 1];
}
