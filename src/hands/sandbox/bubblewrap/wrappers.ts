// The small programs that Cuttle puts on a sandbox's PATH. They are bash because sh drops variables with unusual names.

import { MACHINE_CAPABILITIES } from '../../../runner/machine-layout.js';
import { NETWORK_SCRIPT, SETTINGS_DIR } from '../../../runner/protocol.js';
import { shellQuote } from '../../../runner/quoting.js';
import { WRAPPERS } from './plan.js';

const NODE_PROXY = `${SETTINGS_DIR}/node-proxy.cjs`;

/** Scripts set NODE_OPTIONS without a thought for what was in it. Runs the first `node` in `folders`. */
export function nodeWrapper(folders: string): string {
  return `#!/bin/bash -p
[[ $NODE_OPTIONS == *${NODE_PROXY}* || ! -e ${NODE_PROXY} ]] || export NODE_OPTIONS="--require ${NODE_PROXY} $NODE_OPTIONS"
for folder in ${folders.split(':').join(' ')}; do [[ -x $folder/node ]] && exec "$folder/node" "$@"; done
echo 'node: command not found' >&2; exit 127
`;
}

export const PYTHON_WRAPPER = '#!/bin/bash -p\nexec python3 "$@"\n';

const FIND_NETWORK = `[ ! -r ${SETTINGS_DIR}/${NETWORK_SCRIPT} ] || . ${SETTINGS_DIR}/${NETWORK_SCRIPT}`;

/** For a login shell, since /etc/profile replaces the PATH, and `su -` drops every variable. `path` is the system's. */
export function loginProfile(path: string): string {
  return `export PATH="$HOME/.local/bin":${WRAPPERS}:${shellQuote(path)}:"$PATH" LANG="\${LANG:-C.UTF-8}"
${FIND_NETWORK}
[ ! -r ${SETTINGS_DIR}/packages.sh ] || . ${SETTINGS_DIR}/packages.sh
`;
}

const AGENTS_POWERS = MACHINE_CAPABILITIES.map((name) => `+${name}`).join(',');

/** The real one cannot work where no program may gain privileges. This keeps the variables, so that root finds the proxy. */
export const SUDO = `#!/bin/bash -p
refuse() { echo "sudo: $1" >&2; exit 1; }
user=root group= shell= login= background=
while [[ $1 == -?* ]]; do
  option=$1; shift
  case $option in
    --) break ;;
    -u | --user) user=$1; shift ;;
    -g | --group) group=$1; shift ;;
    -p | --prompt) shift ;;
    --user=* | --group=*) set -- "\${option%%=*}" "\${option#*=}" "$@" ;;
    -[ugp]?*) set -- "\${option:0:2}" "\${option:2}" "$@" ;;
    -[^-]?*) set -- "\${option:0:2}" "-\${option:2}" "$@" ;;
    -i | --login) login=yes ;;
    -s | --shell) shell=yes ;;
    -b | --background) background=yes ;;
    -[EHnSA] | --preserve-env* | --set-home | --non-interactive | --stdin | --askpass) ;;
    -[vkK] | --validate | --reset-timestamp | --remove-timestamp) (($#)) || exit 0 ;;
    -l | --list) echo '(ALL : ALL) NOPASSWD: ALL'; exit ;;
    -V | --version) echo "Cuttle's sudo"; exit ;;
    *) refuse "the option $option is not supported in this sandbox" ;;
  esac
done

uid=
while IFS=: read -r name _ id gid _ home _; do
  [[ $user == "$name" || $user == "#$id" ]] && uid=$id && break
done < /etc/passwd
[[ $uid ]] || refuse "unknown user $user"

export SUDO_USER=$USER SUDO_UID=$UID SUDO_GID=\${GROUPS[0]} USER=$name LOGNAME=$name HOME=$home
unset NPM_CONFIG_PREFIX
[[ :$PATH: == *:/usr/sbin:* ]] || PATH+=:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH
[[ $HTTP_PROXY ]] || { ${FIND_NETWORK}; }
while [[ $1 =~ ^[A-Za-z_][A-Za-z0-9_]*= ]]; do export "$1"; shift; done
[[ $login ]] && cd "$home" 2> /dev/null
if (($# == 0)); then
  [[ $login$shell ]] || refuse 'give a command to run'
  set -- /bin/bash \${login:+--login}
elif [[ $login$shell ]]; then set -- /bin/bash -c '"$@"' bash "$@"
elif ! type -P -- "$1" > /dev/null; then refuse "$1: command not found"
fi

case $uid in 0 | 1000) powers=${AGENTS_POWERS} ;; *) powers=-all ;; esac
set -- setpriv --reuid "$uid" --regid "\${group:-$gid}" --init-groups --inh-caps="$powers" --ambient-caps="$powers" -- "$@"
if [[ $background ]]; then "$@" & else exec "$@"; fi
`;
