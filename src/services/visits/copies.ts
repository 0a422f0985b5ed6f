// The commands that copy files into and out of a sandbox, as a tar. They use what both GNU and BusyBox have.

import { posix } from 'node:path';

/** The tar holds one file or folder. It goes into `$1` if that is a folder, and otherwise gets that name. */
const UNPACK = `set -e
case $1 in */) mkdir -p -- "$1"; esac
if [[ -d $1 ]]; then cd -- "$1"; exec tar -xof -; fi
parent=$(dirname -- "$1")
[[ -d $parent ]] || { echo "The sandbox has no folder $parent." >&2; exit 1; }
stage=$(mktemp -d "$parent/.cuttle-cp.XXXXXX")
trap 'rm -rf -- "$stage"' EXIT
tar -xof - -C "$stage"
shopt -s dotglob
mv -f -- "$stage"/* "$1"`;

/** If `$2` is a link, the tar holds what that leads to. */
const PACK = `[[ -e $1/$2 ]] || { echo "The sandbox has no file or folder \${1%/}/$2." >&2; exit 1; }
cd -- "$1" || exit
[[ -L $2 ]] || exec tar -cf - "./$2"
[[ -d $2 ]] || exec tar -chf - "./$2"
exec tar -cf - "./$2/."`;

export function uploadCommand(path: string): string[] {
  return ['/bin/bash', '-c', UNPACK, 'cp', path];
}

/** Each name in its tar begins with `./` and the last part of `path`. */
export function downloadCommand(path: string): string[] {
  return ['/bin/bash', '-c', PACK, 'cp', posix.dirname(path), posix.basename(path) || '.'];
}
