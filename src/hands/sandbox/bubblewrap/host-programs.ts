// What the host's programs need besides /usr. Much of /etc may hold a secret, so only what is named here is shown.

import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';

const SHOWN_IN_ETC = [
  ...['alternatives', 'ld.so.cache', 'ssl/certs', 'fonts'],
  ...['os-release', 'debian_version', 'mime.types', 'protocols', 'services'],
  // Not settings.xml, which is where Maven keeps passwords.
  ...['maven/m2.conf', 'maven/logging'],
];

/** Not net.properties or management/, where a JDK keeps passwords, nor any key store. */
const SHOWN_OF_JAVA =
  /^((jvm.*|nss)\.cfg|java\.security|(java|default)\.policy|policy|blocked\.certs|public_suffix_list\.dat|logging\.properties)$/;

/** Debian's Chromium does not start with this folder empty. Its own sandbox needs user namespaces, which ours denies. */
export const CHROMIUM_FLAGS = {
  '/etc/chromium.d/flags': 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"\n',
};

export function shownInEtc(etc = '/etc'): string[] {
  const jdks = readdirSync(etc).filter((name) => name.startsWith('java'));
  return [
    ...SHOWN_IN_ETC.map((name) => join(etc, name)),
    ...jdks.flatMap((name) => javaFilesIn(join(etc, name))),
  ].filter(isPublic);
}

export function hostHasPython(): boolean {
  return ['/usr/local/bin/python', '/usr/bin/python'].some((path) => existsSync(path));
}

function javaFilesIn(folder: string): string[] {
  if (!isPublic(folder) || !statSync(folder).isDirectory()) return [];
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (SHOWN_OF_JAVA.test(entry.name)) return [path];
    return entry.isDirectory() ? javaFilesIn(path) : [];
  });
}

/** Whether every user of the host can read it. Bubblewrap would not start with one that its user cannot reach. */
function isPublic(path: string): boolean {
  if (!existsSync(path) || (statSync(path).mode & 0o004) === 0) return false;
  return [path, realpathSync(path)].every((each) => anyoneCanEnter(dirname(each)));
}

export function anyoneCanEnter(folder: string): boolean {
  return folder === '/' || ((statSync(folder).mode & 0o001) !== 0 && anyoneCanEnter(dirname(folder)));
}
