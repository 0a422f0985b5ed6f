// How a harness node shares its places between workspaces.

import type { Backlog } from './holdings.js';

/** Of two workspaces with as many sessions here, one that has this many times as many waiting comes after the other. */
const BACKLOG_RATIO = 4;

/** The ids of the sessions that a node runs, by workspace. */
export type Shares = Map<string, string[]>;

/** Who gets the next free places. Those that are level keep their order. */
export function inTurn(backlogs: Backlog[], shares: Shares): Backlog[] {
  const rank = ({ count }: Backlog): number => Math.floor(Math.log(count) / Math.log(BACKLOG_RATIO));
  return backlogs.toSorted((a, b) => placesOf(a, shares) - placesOf(b, shares) || rank(a) - rank(b));
}

/** A turn can last for hours. So on a full node, the workspace with the most gives up one of these for one with fewer. */
export function overShare(backlogs: Backlog[], shares: Shares): string[] {
  const [most = []] = [...shares.values()].sort((a, b) => b.length - a.length);
  return backlogs.some((backlog) => placesOf(backlog, shares) + 1 < most.length) ? most : [];
}

function placesOf({ workspaceId }: Backlog, shares: Shares): number {
  return shares.get(workspaceId)?.length ?? 0;
}
