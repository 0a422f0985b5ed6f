import { EventEmitter, once } from 'node:events';
import type { Logger } from 'pino';
import { type Feed, type Notice, TASKS } from '../../session/log/feed.js';
import type { Timestamp } from '../../wire/time.js';

const FIRST_RETRY_MS = 1000;
const MAX_FAULTS = 5;

export interface TaskRef {
  id: string;
  workspaceId: string;
}

/** A task's next step comes as soon as any of these does. */
export interface TaskWait {
  /** One of these sessions stops or is deleted. */
  sessions: string[];
  /** Set if it also comes whenever one of those asks its model, or is answered. */
  atEachRequest?: boolean;
  /** One of these sessions or memory stores is removed, or one of these evals is stopped. */
  inputs?: string[];
  until?: Timestamp;
}

export type NextStep = 'now' | 'none' | TaskWait;

/** A kind of work that the server does by itself, such as dreams. All that is known of a task is in the store. */
export interface TaskKind {
  unfinished(): Promise<TaskRef[]>;
  /**
   * Reads how far the task is, and takes it one step on. A step may be cut short, repeated, or taken by two nodes at
   * once, so it commits only if the task is still as it was read. `keepsFailing` says that it had better give up.
   */
  step(task: TaskRef, keepsFailing: boolean): Promise<NextStep>;
}

interface Parts {
  feed: Feed;
  logger: Logger;
  kind: TaskKind;
}

/** Takes tasks to their end, and sleeps while they wait. In a cluster any api node may, so none is needed. */
export class TaskDriver {
  private readonly alarms = new Map<string, Alarm>();
  private isStopped = false;

  constructor(private readonly parts: Parts) {}

  /** Takes up what is unfinished, now and whenever a node may have left some. Gives the way to stop. */
  start(): () => void {
    const unsubscribe = this.parts.feed.subscribe(TASKS, () => void this.takeUp());
    void this.takeUp();
    return () => {
      unsubscribe();
      this.isStopped = true;
      for (const alarm of this.alarms.values()) alarm.ring();
    };
  }

  /** Call it after a commit that makes or changes a task. */
  nudge(task: TaskRef): void {
    const alarm = this.alarms.get(task.id);
    if (alarm) alarm.ring();
    else void this.drive(task);
  }

  private async takeUp(): Promise<void> {
    const { kind, logger } = this.parts;
    try {
      for (const task of await kind.unfinished()) if (!this.alarms.has(task.id)) this.nudge(task);
    } catch (error) {
      if (!this.isStopped) logger.error({ err: error }, 'unfinished tasks could not be read');
    }
  }

  private async drive(task: TaskRef): Promise<void> {
    const { feed, kind, logger } = this.parts;
    const alarm = new Alarm(feed);
    this.alarms.set(task.id, alarm);
    for (let faults = 0; !this.isStopped; ) {
      alarm.reset();
      try {
        const next = await kind.step(task, faults === MAX_FAULTS);
        faults = 0;
        if (next === 'none' && !alarm.hasRung) break;
        if (typeof next === 'object') await alarm.waitFor(next);
      } catch (error) {
        if (this.isStopped) break;
        logger.error({ task: task.id, err: error }, 'a step of a task failed');
        await alarm.sleep(FIRST_RETRY_MS * 2 ** faults);
        // If it could not even give up, the fault is the database's, and the task is tried afresh.
        faults = faults < MAX_FAULTS ? faults + 1 : 0;
      }
    }
    alarm.close();
    this.alarms.delete(task.id);
  }
}

/** Wakes one task. A ring during a step is kept, so that nothing is missed between a look and the sleep after it. */
class Alarm {
  private readonly bell = new EventEmitter();
  private readonly subscriptions = new Map<string, () => void>();
  hasRung = false;

  constructor(private readonly feed: Feed) {}

  ring(): void {
    this.hasRung = true;
    this.bell.emit('ring');
  }

  reset(): void {
    this.hasRung = false;
  }

  async waitFor({ sessions, atEachRequest, inputs = [], until }: TaskWait): Promise<void> {
    for (const id of sessions)
      this.listen(id, (notice) => mayHaveStopped(notice) || (!!atEachRequest && hasRequest(notice)));
    for (const id of inputs) this.listen(id, ({ type }) => type === 'deleted');
    await this.sleep(until === undefined ? undefined : Date.parse(until) - Date.now());
  }

  async sleep(millis: number | undefined): Promise<void> {
    if (this.hasRung) return;
    const timer = millis === undefined ? undefined : setTimeout(() => this.ring(), Math.max(millis, 1));
    await once(this.bell, 'ring');
    clearTimeout(timer);
  }

  close(): void {
    for (const unsubscribe of this.subscriptions.values()) unsubscribe();
  }

  private listen(topic: string, matters: (notice: Notice) => boolean): void {
    if (this.subscriptions.has(topic)) return;
    this.subscriptions.set(
      topic,
      this.feed.subscribe(topic, (notice) => matters(notice) && this.ring()),
    );
    // It may have happened before anyone listened.
    this.ring();
  }
}

function hasRequest(notice: Notice): boolean {
  const types = ['span.model_request_start', 'span.model_request_end'];
  return notice.type === 'committed' && notice.events.some(({ type }) => types.includes(type));
}

function mayHaveStopped(notice: Notice): boolean {
  if (notice.type !== 'committed') return notice.type !== 'preview';
  return notice.events.some(({ type }) => type === 'session.status_idle' || type === 'session.archived');
}
