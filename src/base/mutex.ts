/** Runs steps one at a time, in the order given. A step that fails does not stop the next. */
export class Mutex {
  private last: Promise<unknown> = Promise.resolve();

  private steps = 0;

  /** How many steps are running or waiting. */
  get length(): number {
    return this.steps;
  }

  run<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.last.then(step);
    const done = (): number => this.steps--;
    this.steps += 1;
    this.last = result.then(done, done);
    return result;
  }
}

/** A mutex for each key, kept only while it is in use. */
export class Mutexes {
  private readonly inUse = new Map<string, Mutex>();

  run<Result>(key: string, step: () => Promise<Result>): Promise<Result> {
    const mutex = this.inUse.get(key) ?? new Mutex();
    this.inUse.set(key, mutex);
    return mutex.run(step).finally(() => mutex.length === 0 && this.inUse.delete(key));
  }
}
