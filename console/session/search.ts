export const TABS = ['Transcript', 'Timeline', 'Changes', 'Terminal', 'Details'] as const;

/** What the address keeps of a session's page, so that a link shows the same. */
export interface SessionSearch {
  tab?: (typeof TABS)[number];
  /** The position of the event that is being inspected. */
  event?: number;
  threads?: string[];
  /** The id of the workflow run that is open. */
  run?: string;
  /** The ids of the events whose files are compared. */
  from?: string;
  to?: string;
}

export function sessionSearch({
  tab,
  event,
  threads,
  run,
  from,
  to,
}: Record<string, unknown>): SessionSearch {
  return {
    tab: TABS.find((each) => each === tab),
    event: typeof event === 'number' && Number.isSafeInteger(event) && event >= 0 ? event : undefined,
    threads: Array.isArray(threads) ? threads.map(String) : undefined,
    run: typeof run === 'string' ? run : undefined,
    from: typeof from === 'string' ? from : undefined,
    to: typeof to === 'string' ? to : undefined,
  };
}
