// Brings a script to where the log has it, by giving it the results of its calls in the order that they were logged.

import { isMedia } from '../../harness/context/media.js';
import { abridged } from '../../session/event-text.js';
import {
  callIdOf,
  isCall,
  isResult,
  type Logged,
  type LoggedEvent,
  type ResultEvent,
  scriptCallOf,
  scriptIdAt,
} from '../../session/events.js';
import { MAX_KEPT_PRINTOUT } from '../../session/state/tasks.js';
import { type MediaBlock, type ResultBlock, textContent, textOf } from '../../wire/content.js';
import { PRINTERS, printoutOf } from '../scripts/printout.js';
import type { Answer, OpenScript, Script, ScriptEnd, ScriptRequest } from '../scripts/script.js';
import { givenFor } from './script-results.js';

const TOOLS = 'tools.';
/** How many images or documents a report holds. */
const MAX_MEDIA = 20;

export interface ScriptCall {
  number: number;
  tool: string;
  input: unknown;
}

export class ScriptPlayer {
  readonly id: string;
  /** It has been shown the thread's events before this position. */
  position: number;
  /** How many results it has been given, and their length in all. */
  readonly given = { results: 0, characters: 0 };
  /** The calls that it has asked for and that are not in the log, in order. */
  unmade: ScriptCall[] = [];
  readonly prints: ScriptRequest[] = [];
  end: ScriptEnd | undefined;

  private readonly script: Script;
  private readonly tools: string[];
  private readonly over = new AbortController();
  /** Its calls that have no result, and the ids of those whose results end with a note for the model. */
  private readonly open = new Map<string, { number: number; name: string }>();
  private readonly noted = new Set<string>();
  private lastMade = -1;
  /** What its calls said beside their data. */
  private remarks = '';
  /** The last of those that its calls gave, and how many they gave. */
  private media: MediaBlock[] = [];
  private mediaCount = 0;

  constructor(started: Logged<'script.started'>, openScript: OpenScript) {
    const { source, tools, position, processed_at } = started;
    this.id = scriptIdAt(position);
    this.position = position + 1;
    this.tools = tools;
    const asks = tools.map((name) => TOOLS + name);
    const program = {
      source,
      startedAt: Date.parse(processed_at),
      asks,
      tells: PRINTERS,
      outlivesReturn: true,
    };
    this.script = openScript(program, this.over.signal);
  }

  /** `events` are the thread's, from this player's position on. */
  async play(events: LoggedEvent[]): Promise<void> {
    const answers = events.flatMap((event) => this.read(event) ?? []);
    this.position = (events.at(-1)?.position ?? this.position - 1) + 1;
    const { requests, end } = await this.script.step(answers);
    for (const request of requests) this.take(request);
    this.unmade = this.unmade.filter(({ number }) => number > this.lastMade);
    this.end = end;
  }

  /** What the model is told once it has ended. The log has `made` of its calls, and no result for `unfinished` of those. */
  report(end: ScriptEnd, { made, unfinished }: { made: number; unfinished: number }): ResultBlock[] {
    const { prints, remarks, media, mediaCount, unmade } = this;
    const hasFailed = 'error' in end;
    const lines = [
      remarks && `Its calls also said:${remarks}`,
      printoutOf(prints),
      hasFailed ? end.error : returnedIn(end.returned),
      // The engine does not say what it was that could not be called.
      hasFailed &&
        end.error.includes('not a function') &&
        `The functions on tools are: ${this.tools.join(', ')}.`,
      hasFailed &&
        made > unfinished &&
        `${made - unfinished} of its calls had ended, and what they did is not undone.`,
      unfinished > 0 &&
        `${unfinished} of its calls were still open. They go on, and you will be told their results, ` +
          'so do not make them again. The code that was to follow them does not run.',
      unmade.length > 0 && `${unmade.length} of its calls had not begun, and will not be made.`,
      mediaCount > MAX_MEDIA &&
        `Its calls gave ${mediaCount} images and documents. Only the last ${MAX_MEDIA} follow.`,
    ];
    return [...textContent(lines.filter(Boolean).join('\n').toWellFormed()), ...media];
  }

  close(): void {
    this.over.abort();
  }

  private read(event: LoggedEvent): Answer | undefined {
    if (event.type === 'script.note' && event.script === this.id) this.noted.add(event.call_id);
    if (event.type === 'script.printed' && event.script === this.id && event.prints === undefined)
      this.remarks = abridged(`${this.remarks}\n${event.text}`, MAX_KEPT_PRINTOUT);
    if (!isCall(event)) return isResult(event) ? this.answerIn(event) : undefined;
    const call = scriptCallOf(event);
    if (call?.script === this.id) {
      this.open.set(event.id, { number: call.number, name: event.name });
      this.lastMade = call.number;
    }
    return undefined;
  }

  private answerIn(result: ResultEvent): Answer | undefined {
    const callId = callIdOf(result);
    const call = this.open.get(callId);
    if (!call) return undefined;
    this.open.delete(callId);
    const blocks = (result.content ?? []).slice(0, this.noted.delete(callId) ? -1 : undefined);
    const text = textOf(blocks);
    const media = blocks.filter(isMedia);
    this.media = [...this.media, ...media].slice(-MAX_MEDIA);
    this.mediaCount += media.length;
    this.given.results += 1;
    this.given.characters += text.length;
    return { to: call.number, at: Date.parse(result.processed_at), ...givenFor(call.name, result, text) };
  }

  private take(request: ScriptRequest): void {
    const { number, name, args } = request;
    if (name.startsWith(TOOLS)) this.unmade.push({ number, tool: name.slice(TOOLS.length), input: args[0] });
    else this.prints.push(request);
  }
}

function returnedIn(json: string | undefined): string {
  if (json === undefined) return 'It returned nothing.';
  return `It returned:\n${json.startsWith('"') ? String(JSON.parse(json)) : json}`;
}
