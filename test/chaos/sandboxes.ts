import { closeSync, existsSync, openSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Dice } from './dice.js';
import { LEDGER, RECEIPT } from './work.js';

/**
 * The sandboxes of some servers, seen from the host. Each one's /tmp is held open from the moment
 * that it is found, so its ledger can be read to the last line after it and its files are gone.
 */
export class Sandboxes {
  /** Every line of the ledgers collected so far. */
  readonly runs = new Set<string>();
  private readonly held = new Map<string, { pid: number; tmp: number; killed: boolean; told?: boolean }>();
  private readonly watching = setInterval(() => this.find(), 20);

  constructor(private readonly roots: string[]) {}

  /** Whether there was a live one to kill. */
  killOne(dice: Dice) {
    this.find();
    const live = [...this.held].filter(([id, { pid, killed }]) => !killed && isSandbox(pid, id));
    if (live.length === 0) return false;
    const [, victim] = dice.pick(live);
    victim.killed = true;
    return unlessGone(() => process.kill(victim.pid, 'SIGKILL')) ?? false;
  }

  /** Reads the ledgers, and lets go of them. Call it while no command runs. */
  collect() {
    for (const { tmp } of this.held.values()) {
      const ledger = `/proc/self/fd/${tmp}/${LEDGER}`;
      const lines = existsSync(ledger) ? readFileSync(ledger, 'utf8').split('\n') : [];
      for (const line of lines.filter(Boolean)) this.runs.add(line);
      closeSync(tmp);
    }
    this.held.clear();
  }

  close() {
    clearInterval(this.watching);
    this.collect();
  }

  private find() {
    for (const root of this.roots) this.findIn(root);
    for (const sandbox of this.held.values()) {
      const receipt = `/proc/self/fd/${sandbox.tmp}/${RECEIPT}`;
      if (sandbox.told || !existsSync(receipt)) continue;
      // Only a sandbox's own users can make a file there.
      writeFileSync(receipt, 'held', { flag: 'r+' });
      sandbox.told = true;
    }
  }

  private findIn(root: string) {
    for (const id of readdirSync(root).filter((id) => !this.held.has(id))) {
      const info = unlessGone(() => readFileSync(join(root, id, 'info.json'), 'utf8')) ?? '';
      const pid = Number(/"child-pid": (\d+)/.exec(info)?.[1]);
      if (!isSandbox(pid, id)) continue;
      const tmp = unlessGone(() => openSync(`/proc/${pid}/root/tmp`, 'r'));
      if (tmp !== undefined) this.held.set(id, { pid, tmp, killed: false });
    }
  }
}

/** Whether the process is alive and inside that sandbox. Its mounts prove that the pid has not passed to another. */
function isSandbox(pid: number, id: string) {
  const mounts = unlessGone(() => readFileSync(`/proc/${pid}/mountinfo`, 'utf8'));
  return mounts?.includes(`/${id}/workspace /workspace `) ?? false;
}

/** A process can end between any two looks at it. */
export function unlessGone<Result>(look: () => Result) {
  try {
    return look();
  } catch (error) {
    if (!['ENOENT', 'ESRCH', 'EINVAL'].includes(error.code)) throw error;
  }
}
