import { tmpdir } from 'node:os';
import type { Config } from '../../config/config.js';
import { enforcementIn, Limiter } from '../../hands/sandbox/bubblewrap/limiter.js';
import type { Check } from './check.js';

const GET_A_CGROUP = [
  'Give the server a cgroup of its own. In its systemd unit, set Delegate=yes and DelegateSubgroup=cuttle-server.',
  'In a terminal, start it with: systemd-run --user --scope -p Delegate=yes cuttle serve',
  'See docs/reference/tools/limits.md.',
].join('\n');

/** What holds bubblewrap sandboxes to their limits. A running server may be in another cgroup than this command. */
export function checkLimits({ sandboxes }: Config, runningOn: string | undefined): Check {
  const { totals, limitsCpu, obstacle } =
    (runningOn && enforcementIn(runningOn)) || new Limiter(tmpdir(), sandboxes).enforcement;
  const together = `All sandboxes together may use ${totals.memory_mb} MB`;
  if (obstacle !== undefined) {
    const detail = `Memory is only watched, and CPU is not limited. ${together}\nNo cgroup can be had: ${obstacle}`;
    return { name: 'limits', status: 'skipped', detail, fix: GET_A_CGROUP };
  }
  return {
    name: 'limits',
    status: 'ok',
    detail: `The kernel enforces ${limitsCpu ? 'memory, processes and CPU' : 'memory and processes'}, with cgroups. ${together} and ${totals.processes} processes`,
    fix: limitsCpu ? null : "To limit CPU too, delegate the cpu controller to the server's cgroup.",
  };
}
