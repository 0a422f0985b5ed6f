// A sandbox with a private, writable system: see runner/machine-layout.ts.

import { ID_SHIFT, MACHINE, MACHINE_USERS_FD } from '../../../runner/machine-layout.js';
import { HOME, WORKSPACE } from '../../../runner/protocol.js';
import { PACKAGES_DIR } from '../provider.js';
import { ID_COUNT } from '../systems/ids.js';
import { type System, USUAL_PATH } from '../systems/systems.js';
import { baseVariables, findProgram, type Plan } from './plan.js';
import { loginProfile, nodeWrapper, SUDO } from './wrappers.js';

const FSTAB = '/opt/cuttle/fstab';
/** What the machine sees at /opt/cuttle. */
const LENT = '/lent';
const SHARED = [WORKSPACE, HOME, '/mnt', '/tmp', '/var/tmp', '/run', '/dev'];

/** What the runner needs to save, restore, pause and end whatever the machine's users have made. */
const RUNNERS_CAPABILITIES = 'chown dac_override fowner fsetid kill setgid setuid sys_ptrace'.split(' ');

/** Mounts the machine and makes its users' namespace, and then runs its arguments, with no power to do either. */
const START = `set -e
coproc unshare --user sh -c 'echo; read _'
mount --no-mtab --all --fstab ${FSTAB}
read -u "\${COPROC[0]}"
for map in uid_map gid_map; do echo 0 ${ID_SHIFT} ${ID_COUNT} > "/proc/$COPROC_PID/$map"; done
exec ${MACHINE_USERS_FD}< "/proc/$COPROC_PID/ns/user"
echo >&"\${COPROC[1]}"
# That one is the last: more would open much of the kernel to the agent.
echo 1 > /proc/sys/user/max_user_namespaces
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
exec setpriv --securebits +no_setuid_fixup --inh-caps -all --bounding-set -all,+${RUNNERS_CAPABILITIES.join(',+')} -- "$@"`;

export interface MachineParts {
  system: System;
  /** A folder for the overlay, with `upper` and `work` in it. */
  changes: string;
  /** Set if it has packages, which are mounted at `PACKAGES_DIR`. Installing them may have changed the system too. */
  packages?: { changes?: string };
}

export function machinePlan({ system, changes, packages }: MachineParts): Plan {
  const layers = [...(packages?.changes ? [packages.changes] : []), system.root].map((source, index) => ({
    source,
    target: `${MACHINE.layers}/${index}`,
  }));
  const path = system.env.PATH ?? USUAL_PATH.join(':');
  return {
    mounts: [
      ...layers,
      { source: changes, target: MACHINE.changes, writable: true },
      { source: findProgram('bwrap'), target: MACHINE.bubblewrap },
    ],
    files: {
      [FSTAB]: fstab(
        layers.map(({ target }) => target),
        packages ? [...SHARED, PACKAGES_DIR] : SHARED,
      ),
      [MACHINE.variables]: JSON.stringify({ ...system.env, ...baseVariables(path) }),
      [`${LENT}/bin/sudo`]: SUDO,
      [`${LENT}/profile.sh`]: loginProfile(path),
      ...(system.programs.includes('node') && { [`${LENT}/bin/node`]: nodeWrapper(path) }),
    },
    options: [
      ...['--cap-add', 'ALL', '--uid', '0', '--gid', '0', '--setenv', 'PATH', '/usr/bin:/bin'],
      ...[`${LENT}/bin`, MACHINE.base, MACHINE.root].flatMap((path) => ['--dir', path]),
      ...['--size', String(2 ** 20), '--tmpfs', MACHINE.scratch],
      ...['--size', String(64 * 2 ** 20), '--tmpfs', '/run', '--perms', '1777', '--dir', '/run/lock'],
    ],
    hasManyUsers: true,
    prefix: ['/bin/bash', '-c', START, 'start'],
  };
}

/** A sandbox does not outlive its host's crash, so the overlay is `volatile`: nothing in it waits for the disk. */
function fstab(layers: string[], shared: string[]): string {
  const { root, base, changes, upper } = MACHINE;
  const lower = `lowerdir=${layers.join(':')},userxattr,nosuid,nodev`;
  return [
    layers.length > 1 ? `base ${base} overlay ${lower}` : `${layers[0]} ${base} none bind`,
    `system ${root} overlay ${lower},upperdir=${upper},workdir=${changes}/work,volatile`,
    ...shared.map((path) => `${path} ${root}${path} none rbind`),
    `${LENT} ${root}/opt/cuttle none rbind`,
    '',
  ].join('\n');
}
