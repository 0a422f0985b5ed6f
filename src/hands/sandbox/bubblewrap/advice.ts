const INSTALL = `Install bubblewrap 0.8 or later:
  sudo apt-get install bubblewrap    # Debian, Ubuntu
  sudo dnf install bubblewrap        # Fedora`;

const ALLOW_NAMESPACES = `This system does not let bubblewrap make user namespaces.
On Ubuntu 24.04 and later, AppArmor blocks them. Allow them for bubblewrap alone:
  printf 'abi <abi/4.0>,\\nprofile bwrap /usr/bin/bwrap flags=(unconfined) {\\n  userns,\\n}\\n' | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser -r /etc/apparmor.d/bwrap
Elsewhere, switch them on:
  sudo sysctl -w user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1
In a container, its seccomp and AppArmor profiles must allow them too.`;

const OVERLAYS =
  'A system of its own needs Linux 5.11 or later, and a data folder that is not itself on an overlay or on NFS.';

/** What bubblewrap said, and what to do about it. */
export function adviceFor(complaint: string): string {
  const said = `Cuttle cannot start a sandbox, and never runs an agent without one: ${complaint.trim().slice(0, 1000)}`;
  if (/^mount: /m.test(complaint)) return `${said}\n${OVERLAYS}`;
  if (/bwrap is not on the PATH|Unknown option/.test(complaint)) return `${said}\n${INSTALL}`;
  if (/namespace|uid map|RTM_NEW|not permitted/.test(complaint)) return `${said}\n${ALLOW_NAMESPACES}`;
  return said;
}
