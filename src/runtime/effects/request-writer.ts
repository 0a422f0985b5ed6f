import { remembered } from '../../base/remembered.js';
import { sharedLength, TextIndex } from '../../base/shared-text.js';
import type { Message, ModelRequest } from '../../model/model.js';
import type { LoggedEvent } from '../../session/events.js';
import {
  digestOfText,
  quotableText,
  type RequestText,
  readRequestText,
  type TextPiece,
} from '../../session/request-text.js';

/** In characters. Only new text that is as long as this is looked for among older events too. */
const LONG = 1024;
/** An imported event can hold only so many values. */
const MAX_PIECES = 100_000;

const OPENING = '{"messages":[';

interface EarlierRequest {
  position: number;
  text: string;
}

/** Puts one thread's requests in pieces, so that the log holds only what is new in each. */
export class RequestWriter {
  /** The latest requests' texts, by digest. They are read from the log once in a run. */
  private texts = new Map<string, string | undefined>();
  private older: { horizon: number; to: number; index: TextIndex<number> } | undefined;

  /** `events` are the thread's, from its horizon on. */
  write(
    request: ModelRequest,
    events: readonly LoggedEvent[],
    horizon: number,
  ): { text: RequestText; digest: string } {
    const text = textOf(request);
    const [base] = this.latestRequests(events, horizon)
      .map((earlier) => ({ ...earlier, shared: sharedLength(text, earlier.text) }))
      .sort((one, other) => other.shared - one.shared);
    const { position = -1, shared = 0 } = base ?? {};
    const changed = new TextIndex<number>().add(position, base?.text ?? '', shared);
    const recent = withEvents(new TextIndex(), events, position + 1);

    const pieces = changed
      .cover(text.slice(shared))
      .flatMap((part): TextPiece[] =>
        typeof part === 'string' ? quoting(recent, part) : [[part.from, part.to]],
      )
      .flatMap((piece) =>
        base && typeof piece === 'string' && piece.length >= LONG
          ? quoting(this.olderEvents(events, horizon), piece)
          : [piece],
      );
    if (shared > 0) pieces.unshift([0, shared]);
    const digest = digestOfText(text);
    this.texts.set(digest, text);
    return { text: { base: base?.position, pieces: pieces.length > MAX_PIECES ? [text] : pieces }, digest };
  }

  /** That of the conversation, and that beside it. One from before a summary points at events that are not at hand. */
  private latestRequests(events: readonly LoggedEvent[], horizon: number): EarlierRequest[] {
    const known = this.texts;
    this.texts = new Map();
    return [false, true].flatMap((isAside) => {
      const start = events.findLast(
        (event) =>
          event.type === 'span.model_request_start' &&
          event.sent?.text !== undefined &&
          (event.sent.aside !== undefined) === isAside,
      );
      if (start?.type !== 'span.model_request_start' || start.sent?.from !== horizon) return [];
      const text = known.get(start.sent.digest) ?? readRequestText(events, start.sent);
      this.texts.set(start.sent.digest, text);
      return text === undefined ? [] : [{ position: start.position, text }];
    });
  }

  private olderEvents(events: readonly LoggedEvent[], horizon: number): TextIndex<number> {
    const { index, to } =
      this.older?.horizon === horizon ? this.older : { index: new TextIndex<number>(), to: horizon };
    this.older = { horizon, index, to: (events.at(-1)?.position ?? -1) + 1 };
    return withEvents(index, events, to);
  }
}

const textOfMessage = remembered((message: Message) => JSON.stringify(message));

function textOf({ messages, ...inputs }: ModelRequest): string {
  const rest = JSON.stringify({ messages: [], ...inputs }).slice(OPENING.length);
  return OPENING + messages.map(textOfMessage).join(',') + rest;
}

function withEvents(
  index: TextIndex<number>,
  events: readonly LoggedEvent[],
  from: number,
): TextIndex<number> {
  for (const event of events.slice(events.findLastIndex(({ position }) => position < from) + 1))
    index.add(event.position, quotableText(event));
  return index;
}

function quoting(index: TextIndex<number>, text: string): TextPiece[] {
  return index
    .cover(text)
    .map((part) => (typeof part === 'string' ? part : [part.from, part.to, part.source]));
}
