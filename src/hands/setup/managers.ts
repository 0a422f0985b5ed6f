// How each package manager installs into a layer. Pure.

import { shellQuote } from '../../runner/quoting.js';
import { type Recipe, traitsOf } from '../../session/held-hand.js';
import { PACKAGE_MANAGERS } from '../../wire/environments.js';
import { PACKAGES_DIR } from '../sandbox/provider.js';

export type Manager = (typeof PACKAGE_MANAGERS)[number];

export interface PackageList {
  manager: Manager;
  names: string[];
}

interface Installer {
  /** Succeeds if the sandbox has the manager. */
  probe: string;
  /** The apt package that has it. */
  from?: string;
  /** Installs "$@". */
  script: string;
}

/** A container's builder is root already. */
const APT = '$( ((EUID == 0)) || echo sudo) apt-get -qq -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0';

const INSTALLERS: Record<Manager, Installer> = {
  apt: {
    probe: 'apt-get --version',
    script: `export DEBIAN_FRONTEND=noninteractive PATH="$PATH:/usr/sbin:/sbin"
      [ -e /tmp/apt-updated ] || { ${APT} update && touch /tmp/apt-updated; }
      ${APT} install -y --no-install-recommends -- "$@" && ${APT} clean`,
  },
  cargo: {
    probe: 'cargo --version',
    from: 'cargo',
    script: `cargo install --quiet --root ${PACKAGES_DIR} -- "$@"`,
  },
  gem: {
    probe: 'gem --version',
    from: 'ruby',
    script: `GEM_HOME=${PACKAGES_DIR}/gems gem install --no-document --no-user-install --bindir ${PACKAGES_DIR}/bin "$@"`,
  },
  go: {
    probe: 'go version',
    from: 'golang-go',
    // One command takes only one module, and wants a version.
    script: `for name; do
      [[ $name == *@* ]] || name+=@latest
      GOBIN=${PACKAGES_DIR}/bin go install -- "$name" || exit
    done`,
  },
  npm: {
    probe: 'command -v npm',
    from: 'npm',
    script: `npm install --global --prefix ${PACKAGES_DIR} --no-audit --no-fund --no-update-notifier --loglevel error -- "$@"`,
  },
  pip: {
    probe: 'python3 -m pip --version',
    from: 'python3-pip',
    script: `PYTHONUSERBASE=${PACKAGES_DIR} python3 -m pip install --user --quiet --no-input --disable-pip-version-check -- "$@"`,
  },
};

/** Those that are not empty, in the order in which they are installed. */
export function packageLists(recipe: Pick<Recipe, 'config'>): PackageList[] {
  const { sandbox } = traitsOf(recipe);
  if (!sandbox) return [];
  return PACKAGE_MANAGERS.map((manager) => ({ manager, names: sandbox.packages[manager] })).filter(
    ({ names }) => names.length > 0,
  );
}

export function probeCommand(manager: Manager): string {
  return INSTALLERS[manager].probe;
}

/** Compilers need more room than /tmp has. */
export function installCommand({ manager, names }: PackageList): string {
  return `export TMPDIR="$HOME"; set -- ${names.map(shellQuote).join(' ')}\n${INSTALLERS[manager].script}`;
}

export function missingAdvice(manager: Manager): string {
  const { from } = INSTALLERS[manager];
  return `The sandbox has no ${manager}.${from ? ` Add ${from} to the environment's apt packages.` : ''}`;
}
