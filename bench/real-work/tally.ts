/** What one session was seen to do. Both sides keep it in the same way, so that they can be compared. */
export class Tally {
  steps = 0;
  /** Of the text that was streamed in deltas. */
  characters = 0;
  /** Of each request. */
  readonly tokens: number[] = [];
  lastResult = '';
  lastMessage = '';
  /** The longest silence, in milliseconds, while no tool was running. */
  stall = 0;
  private heardAt = performance.now();

  hear(): void {
    const now = performance.now();
    this.stall = Math.max(this.stall, now - this.heardAt);
    this.heardAt = now;
  }

  addResult(content: { text?: string }[]): void {
    this.steps++;
    this.lastResult = content[0]?.text?.trim() ?? '';
    this.goOn();
  }

  /** The silence until now was no stall. */
  goOn(): void {
    this.heardAt = performance.now();
  }
}
