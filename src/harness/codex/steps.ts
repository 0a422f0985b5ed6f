import { type CallEvent, isCall, outerCallOf } from '../../session/events.js';
import { type ResultBlock, type TextBlock, textContent, textOf } from '../../wire/content.js';
import { NestedKeys } from '../vendor/own-calls.js';
import type { Relay } from '../vendor/relay.js';

const DIVERGED =
  'This script was run again after a wait, and did not repeat its calls, so it may make no more. Do not let its calls depend on chance, the time or load().';

export interface StepResult {
  /** What the tool itself gave. */
  block: ResultBlock | undefined;
  text: string;
  /** What it said beside that. */
  notes: string;
  isError: boolean;
}

/** The calls of the agent's tools that carry out one call of Codex's own. */
export class Steps {
  /** What the model must hear, whatever Codex or a script makes of the results. */
  private readonly notes: TextBlock[] = [];
  /** Those that an earlier process made. This one must make the same first, and gets their results from the log. */
  private readonly toRepeat: CallEvent[];
  private readonly keys = new NestedKeys();
  private hasDiverged = false;
  private latest: Promise<unknown> | undefined;

  constructor(
    private readonly relay: Relay,
    private readonly callId: string,
  ) {
    this.toRepeat = relay.context.session
      .recentEvents()
      .filter(isCall)
      .filter((call) => outerCallOf(call) === callId);
  }

  async run(name: string, input: object): Promise<StepResult> {
    const [expected] = this.toRepeat;
    const key = this.keys.next(this.callId, name, input);
    this.hasDiverged ||= expected !== undefined && expected.key !== key;
    if (this.hasDiverged) throw new Error(DIVERGED);
    this.toRepeat.shift();
    const result = this.relay.executeWithin(this.callId, name, input).then(({ content, isError }) => {
      const notes = textOf(content.slice(1));
      this.note(notes);
      return { block: content[0], text: textOf(content.slice(0, 1)), notes, isError };
    });
    this.latest = result;
    return result;
  }

  note(text: string): void {
    if (text) this.notes.push(...textContent(text));
  }

  /** Takes every step to its result, and gives what is to be added to the call's. */
  async finish(): Promise<TextBlock[]> {
    await this.latest;
    for (const { name, input, key } of this.toRepeat) {
      const { text } = await this.relay.context.hands.execute(name, input, { key });
      this.note(
        `[The first run of this script called ${name} with ${JSON.stringify(input)}, which gave: ${text}]`,
      );
    }
    return this.notes;
  }
}
