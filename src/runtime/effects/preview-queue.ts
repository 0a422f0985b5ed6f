import type { ResponseProgress } from '../../model/model.js';

/** Holds a response's progress until its span is open, and joins the pieces of text that arrive together. */
export class PreviewQueue {
  private readonly unsent: ResponseProgress[] = [];

  constructor(
    private readonly opened: Promise<void>,
    private readonly publish: (progress: ResponseProgress) => void,
  ) {}

  add(progress: ResponseProgress): void {
    const last = this.unsent.at(-1);
    if (last?.type === 'text' && progress.type === 'text' && last.index === progress.index)
      last.text += progress.text;
    else this.unsent.push({ ...progress });
    // The next tick comes after every promise that one read from the provider has set going.
    if (!last)
      this.opened.then(
        () => process.nextTick(() => this.flush()),
        () => {},
      );
  }

  /** Only once the span is open. */
  flush(): void {
    for (const progress of this.unsent.splice(0)) this.publish(progress);
  }
}
