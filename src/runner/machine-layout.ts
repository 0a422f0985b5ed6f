// A sandbox with a system of its own is two places. The agent is in the machine, where it can be root. The runner is
// outside it, on the host's programs, so nothing that happens to the machine can stop it or take it over.
// These are paths as the runner sees them. It has the saved folders at the same paths as the agent does.

export const MACHINE = {
  /** What the agent sees as `/`, less `/proc`. */
  root: '/machine',
  /** The read-only layers of that root, numbered from the top. */
  layers: '/layers',
  /** Those layers together: the root as it was before any change. */
  base: '/base',
  /** Holds `upper`, where the overlay puts all that is changed, and its `work`. */
  changes: '/changes',
  upper: '/changes/upper',
  /** Only the runner can write here. */
  scratch: '/scratch',
  bubblewrap: '/opt/cuttle/bwrap',
  /** The variables of the machine's programs, as JSON. Only a sandbox that has a machine has this file. */
  variables: '/opt/cuttle/variables.json',
};

/** The runner is given the machine's user namespace on this descriptor. */
export const MACHINE_USERS_FD = 9;

/** To the runner, each of the machine's users and groups has an id this much higher. Its own, 0, is none of them. */
export const ID_SHIFT = 1;
export const AGENT_ID = 1000;

/**
 * What the machine's root can do, which is much as in a container. No program can gain a capability in a sandbox, so
 * the agent holds these from the start, and `sudo` only changes its ids. With `sys_ptrace` it could take over the
 * process that waits for its shell, which is outside.
 */
export const MACHINE_CAPABILITIES = [
  ...['chown', 'dac_override', 'fowner', 'fsetid', 'setfcap'],
  ...['kill', 'setgid', 'setuid', 'sys_chroot'],
];
