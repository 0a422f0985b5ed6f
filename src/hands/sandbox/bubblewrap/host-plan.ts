// A sandbox on the host's own programs, which it can only read. It has one user, and shares its place with the runner.

import { CARGO_CONFIG, HOME, SETTINGS_DIR } from '../../../runner/protocol.js';
import { NODE_PREFIX } from './command.js';
import { CHROMIUM_FLAGS, hostHasPython, shownInEtc } from './host-programs.js';
import { baseVariables, ETC_HOSTS, type Plan, WRAPPERS } from './plan.js';
import { nodeWrapper, PYTHON_WRAPPER } from './wrappers.js';

/** The sandbox's own, so that programs can look up its user and `localhost`. */
export const ETC_FILES = {
  '/etc/passwd': `agent:x:1000:1000::${HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
  '/etc/group': 'agent:x:1000:\nnogroup:x:65534:\n',
  '/etc/hosts': ETC_HOSTS,
};

export function hostPlan(): Plan {
  const variables = baseVariables(`${NODE_PREFIX}/bin:/usr/local/bin:/usr/bin:/bin`);
  return {
    mounts: [],
    files: {
      ...ETC_FILES,
      ...CHROMIUM_FLAGS,
      [`${WRAPPERS}/node`]: nodeWrapper(`${NODE_PREFIX}/bin`),
      ...(!hostHasPython() && { [`${WRAPPERS}/python`]: PYTHON_WRAPPER }),
    },
    options: [
      ...['--disable-userns', '--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000'],
      ...Object.entries(variables).flatMap((variable) => ['--setenv', ...variable]),
      ...shownInEtc().flatMap((path) => ['--ro-bind-try', path, path]),
      ...['npm', 'npx'].flatMap((name) => [
        '--symlink',
        `../lib/node_modules/npm/bin/${name}-cli.js`,
        `${NODE_PREFIX}/bin/${name}`,
      ]),
      // Cargo looks in every folder above a project, and above its own home.
      ...['--symlink', `${SETTINGS_DIR}/${CARGO_CONFIG}`, '/.cargo/config.toml'],
    ],
    hasManyUsers: false,
    prefix: [],
  };
}
