import { callIdOf, isCall, isResult, type LoggedEvent } from '../../session/events.js';
import { WEB_TOOLS } from '../../wire/tools.js';
import type { FetchConfig } from '../../wire/web-tools.js';
import type { Run } from '../run.js';

type Sources = NonNullable<FetchConfig['url_sources']>;

const SHOWING = [
  'user.message',
  'user.define_outcome',
  'agent.tool_use',
  'agent.tool_result',
  'agent.custom_tool_use',
  'user.custom_tool_result',
];

/** Whether the conversation has shown this URL, in a place that `url_sources` admits. A model cannot then fetch one of its own making. */
export async function wasShown(url: string, sources: Sources, run: Run): Promise<boolean> {
  const { claim, threadId, thread } = run;
  if (isAmong(url, sources, run.events())) return true;
  // What a summary stands for was shown too, and so was all that a child's coordinator was shown.
  const earlier = [{ threadId, to: thread.horizon }];
  if (thread.origin)
    earlier.push({ threadId: claim.head.definition.primaryThreadId, to: claim.head.state.length });
  for (const stretch of earlier) {
    // It is read back a page at a time, which overlaps the next by its open calls.
    let calls: LoggedEvent[] = [];
    for (let from = 0; from < stretch.to; ) {
      const { events, more } = await claim.search({ ...stretch, from, types: SHOWING, limit: 1000 });
      if (isAmong(url, sources, [...calls, ...events])) return true;
      const closed = new Set(events.filter(isResult).map(callIdOf));
      calls = [...calls, ...events.filter(isCall)].filter(({ id }) => !closed.has(id));
      from = more ? (events.at(-1)?.position ?? from) + 1 : stretch.to;
    }
  }
  return false;
}

function isAmong(url: string, sources: Sources, events: readonly LoggedEvent[]): boolean {
  const wanted = withoutFragment(url);
  const calls = new Map(events.filter(isCall).map((call) => [call.id, call]));
  const admitted = (event: LoggedEvent): boolean => {
    if (event.type === 'user.message' || event.type === 'user.define_outcome')
      return sources.user_input?.type !== 'none';
    // An error may quote the very URL that was refused.
    const call = isResult(event) && !event.is_error ? calls.get(callIdOf(event)) : undefined;
    if (call?.type === 'agent.custom_tool_use') return passes(sources.client_tool_results, call.name);
    return (
      call?.type === 'agent.tool_use' &&
      WEB_TOOLS.some((name) => name === call.name) &&
      passes(sources.server_tool_results, call.name)
    );
  };
  return wanted !== undefined && events.some((event) => admitted(event) && urlsIn(event).has(wanted));
}

function passes(filter: Sources['client_tool_results'], tool: string): boolean {
  if (filter === null || !('tools' in filter)) return filter?.type !== 'none';
  return filter.tools.some(({ name }) => name === tool) === (filter.type === 'only');
}

/** Brackets belong to a URL only in pairs, so one ends where its Markdown link does. */
const URLS = /https?:\/\/(?:[^\s<>"`\\()[\]]|\([^\s()]{0,256}\)|\[[^\s[\]]{0,256}\]){1,2048}/gi;

const PUNCTUATION = /[.,;:!?'*_’”»。、，]{1,5}$/;

/** Every fetch looks through the whole conversation, and the largest page takes about a second to read. */
const known = new WeakMap<LoggedEvent, Set<string | undefined>>();

/** Punctuation after a URL may or may not be part of it, so both are taken. */
function urlsIn(event: LoggedEvent): Set<string | undefined> {
  const urls =
    known.get(event) ??
    new Set(
      textsIn(event)
        .flatMap((text) => text.match(URLS) ?? [])
        .flatMap((url) => (PUNCTUATION.test(url) ? [url, url.replace(PUNCTUATION, '')] : url))
        .map(withoutFragment),
    );
  known.set(event, urls);
  return urls;
}

function textsIn(event: LoggedEvent): string[] {
  if (event.type === 'user.define_outcome')
    return [event.description, event.rubric.type === 'text' ? event.rubric.content : ''];
  return ('content' in event ? (event.content ?? []) : []).flatMap((block) => {
    if (block.type === 'search_result') return [block.source, ...block.content.map(({ text }) => text)];
    if (block.type === 'document' && block.source.type === 'text') return block.source.data;
    return block.type === 'text' ? block.text : [];
  });
}

function withoutFragment(url: string): string | undefined {
  return URL.parse(url)?.href.replace(/#.*/, '');
}
