/**
 * Orders the calls of one thread. Those that only read run together. One that can write waits for
 * all before it, and all after it wait for it, so parallel calls act as if run in the order given.
 */
export class CallOrder {
  private lastWrite: Promise<unknown> = Promise.resolve();
  private everything: Promise<unknown> = Promise.resolve();

  run<Result>(writes: boolean, call: () => Promise<Result>): Promise<Result> {
    const result = (writes ? this.everything : this.lastWrite).then(call);
    this.everything = Promise.allSettled([this.everything, result]).then(() => {});
    if (writes) this.lastWrite = this.everything;
    return result;
  }
}
