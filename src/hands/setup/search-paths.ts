// What lets programs in a sandbox find a layer's packages. Whatever the agent installs itself comes first.

import { HOME, SETTINGS_DIR } from '../../runner/protocol.js';
import type { Recipe } from '../../session/held-hand.js';
import type { Variables } from '../../wire/variables.js';
import type { NetworkSettings } from '../network.js';
import { PACKAGES_DIR } from '../sandbox/provider.js';
import { type PackageList, packageLists } from './managers.js';

const LIBRARY_PATHS = {
  NODE_PATH: `${HOME}/.local/lib/node_modules:${PACKAGES_DIR}/lib/node_modules`,
  GEM_PATH: `${PACKAGES_DIR}/gems`,
  PYTHONPATH: SETTINGS_DIR,
};

/** Only the runner's shells read it, so a script that they start keeps the PATH that it is given. */
const PROFILE = `unset BASH_ENV
export PATH="$HOME/.local/bin:${PACKAGES_DIR}/bin:$PATH"
export NODE_PATH="${LIBRARY_PATHS.NODE_PATH}\${NODE_PATH:+:$NODE_PATH}"
export GEM_PATH="${LIBRARY_PATHS.GEM_PATH}:$GEM_PATH"
export PYTHONPATH="${LIBRARY_PATHS.PYTHONPATH}\${PYTHONPATH:+:$PYTHONPATH}" PIP_BREAK_SYSTEM_PACKAGES=1
`;

/** PYTHONPATH would hide the agent's own. Python runs this unless it is in a virtual environment, which so stays clean. */
const PYTHON = `import site, sys
before = list(sys.path)
site.addsitedir("${PACKAGES_DIR}/lib/python%d.%d/site-packages" % sys.version_info[:2])
system = site.getsitepackages()
at = next((index for index, path in enumerate(before) if path in system), len(before))
sys.path[:] = before[:at] + sys.path[len(before):] + before[at:]
`;

/** `import` ignores NODE_PATH. A node_modules above the workspace would do, but npm would then install there. */
const NODE_PRELOAD = `const modules = require('node:module');
const { pathToFileURL } = require('node:url');
const parents = [process.env.HOME + '/.local/lib/', '${PACKAGES_DIR}/lib/'].map((path) => pathToFileURL(path).href);

if (modules.registerHooks) {
  modules.registerHooks({
    resolve(specifier, context, next) {
      let missing;
      for (const parentURL of [context.parentURL, ...parents]) {
        try {
          return next(specifier, { ...context, parentURL });
        } catch (error) {
          missing ??= error;
          if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
        }
      }
      throw missing;
    },
  });
} else if (require('node:worker_threads').isMainThread) {
  modules.register?.('file://${SETTINGS_DIR}/packages-hooks.mjs', { data: parents });
}
`;

/** The same, for a Node that has only hooks which run in a thread. */
const NODE_HOOKS = `let parents;
export const initialize = (data) => void (parents = data);
export async function resolve(specifier, context, next) {
  let missing;
  for (const parentURL of [context.parentURL, ...parents]) {
    try {
      return await next(specifier, { ...context, parentURL });
    } catch (error) {
      missing ??= error;
      if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
    }
  }
  throw missing;
}
`;

/** An environment's own variables. A search path among them goes on to its packages, which it would otherwise hide. */
export function variablesOf(recipe: Recipe): Variables {
  const variables = { ...recipe.config.env };
  if (packageLists(recipe).length === 0) return variables;
  for (const [name, path] of Object.entries(LIBRARY_PATHS))
    if (name in variables) variables[name] = variables[name] ? `${variables[name]}:${path}` : path;
  return variables;
}

/** A runner's settings, with those added that these lists need. */
export function withSearchPaths({ files, env }: NetworkSettings, lists: PackageList[]): NetworkSettings {
  if (lists.length === 0) return { files, env };
  const preload = lists.some(({ manager }) => manager === 'npm')
    ? `export NODE_OPTIONS="$NODE_OPTIONS --require ${SETTINGS_DIR}/packages.cjs"\n`
    : '';
  return {
    files: {
      ...files,
      'packages.sh': PROFILE + preload,
      'packages.cjs': NODE_PRELOAD,
      'packages-hooks.mjs': NODE_HOOKS,
      'usercustomize.py': PYTHON,
    },
    env: { ...env, BASH_ENV: `${SETTINGS_DIR}/packages.sh` },
  };
}
