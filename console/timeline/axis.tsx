import type { PointerEvent, ReactNode } from 'react';
import { duration } from '../format.js';
import { clustersOf } from './clusters.js';
import type { Layout } from './layout.js';
import type { Scale } from './scale.js';
import type { Viewport } from './viewport.js';
import { clock } from './words.js';

const TICK_PIXELS = 100;
const STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((step) => [step * 1000, step * 60_000]),
  ...[1, 2, 6, 12, 24].map((hours) => hours * 3_600_000),
].sort((a, b) => a - b);
/** A narrower fold is not drawn, or has no label. */
const FOLD_PIXELS = { band: 5, label: 16 };

export interface Tick {
  x: number;
  label: string;
}

/** Round times that are far enough apart, and in no fold. */
export function ticksOf(scale: Scale, view: Viewport): Tick[] {
  const least = view.placeAt(TICK_PIXELS) - view.placeAt(0);
  const step = STEPS_MS.find((each) => each >= least) ?? least;
  const ticks: Tick[] = [];
  for (let from = 0; from < view.width; from += TICK_PIXELS / 4) {
    const time = Math.ceil(scale.timeAt(view.placeAt(from)) / step) * step;
    const x = view.xOf(scale.placeOf(time));
    const isClear =
      x - (ticks.at(-1)?.x ?? -TICK_PIXELS) >= TICK_PIXELS - 1 && x < view.width - TICK_PIXELS * 0.8;
    if (isClear && !scale.isFolded(time)) ticks.push({ x, label: clock(time, step < 1000) });
  }
  return ticks;
}

const GAPS = { idle: 'idle', outage: 'down', silence: 'with no record' };

/** What runs down through all the rows: the ticks' lines, folded gaps and outages. */
export function Backdrop({
  layout,
  view,
  ticks,
}: {
  layout: Layout;
  view: Viewport;
  ticks: Tick[];
}): ReactNode {
  const folds = layout.scale.folds
    .map((fold) => ({
      fold,
      left: Math.max(view.xOf(fold.left), -1),
      right: Math.min(view.xOf(fold.right), view.width + 1),
    }))
    .filter(({ left, right }) => right - left >= FOLD_PIXELS.band);
  return (
    <>
      {ticks.map(({ x }) => (
        <div key={x} className="tl-line" style={{ left: x }} />
      ))}
      {folds.map(({ fold: { kind, start, end }, left, right }) => (
        <div key={start} className="tl-fold" style={{ left, width: right - left }}>
          {right - left >= FOLD_PIXELS.label && <span>{`${duration(end - start)} ${GAPS[kind]}`}</span>}
        </div>
      ))}
      {clustersOf(layout.outages, view, FOLD_PIXELS.band).map(({ item, x, width }) => (
        <div
          key={item.key}
          className={`tl-outage ${item.span.at_most ? 'at-most' : ''}`}
          style={{ left: x, width }}
        />
      ))}
    </>
  );
}

/** The whole session, with the part that is on screen. Pressing or dragging moves that. */
export function Overview({ scale, view }: { scale: Scale; view: Viewport }): ReactNode {
  const move = ({ currentTarget, clientX, pointerId, buttons }: PointerEvent): void => {
    if (buttons !== 1) return;
    currentTarget.setPointerCapture(pointerId);
    const { left, width } = currentTarget.getBoundingClientRect();
    view.show(((clientX - left) / width) * scale.size - view.size / 2, view.size);
  };
  const percent = (size: number): string => `${(100 * size) / scale.size}%`;
  return (
    <div className="tl-overview" onPointerDown={move} onPointerMove={move}>
      {!view.isWhole && (
        <div style={{ left: `min(${percent(view.left)}, 100% - 12px)`, width: percent(view.size) }} />
      )}
    </div>
  );
}
