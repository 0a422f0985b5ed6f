// The configuration of a repository's copy. Only what is named here goes in, so no credential or command can.

import { type Git, itemsOf } from './git.js';

const OF_THE_USER = /^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks)|extensions\.objectformat)$/;
const OF_THE_REPOSITORY = new RegExp(
  `^(${[
    'core\\.sparsecheckout(cone)?',
    'index\\.sparse',
    'extensions\\.partialclone',
    'remote\\..+\\.(url|pushurl|fetch|promisor|partialclonefilter)',
    'branch\\..+\\.(remote|merge)',
    'submodule\\.(.+\\.(url|active)|active)',
  ].join('|')})$`,
);
const MAY_BE_URL = /\.(url|pushurl|remote|partialclone)$/;

export type Setting = [key: string, value: string];

/** `isWhole` is false for the copy of a part, which shares no commit with any remote. */
export async function settingsOf(git: Git, isWhole: boolean): Promise<Setting[]> {
  const listed = itemsOf(await git(['config', '--list', '-z'])).map((item): Setting => {
    const [key = '', ...lines] = item.split('\n');
    return [key, lines.length > 0 ? lines.join('\n') : 'true'];
  });
  // The last value of these is the one in force.
  const own = new Map(listed.filter(([key]) => OF_THE_USER.test(key)));
  // A remote that git has named after its URL may have a credential in that name.
  const shared = listed.filter(([key]) => isWhole && OF_THE_REPOSITORY.test(key) && !key.includes(':'));
  return [
    ['core.repositoryformatversion', '1'],
    ...own,
    ...shared.map(([key, value]): Setting => [key, MAY_BE_URL.test(key) ? withoutCredentials(value) : value]),
  ];
}

function withoutCredentials(url: string): string {
  // What follows the name of a remote helper may be a whole command, and an @ after a ? may end a password.
  if (/^[\w+.-]+::|[?#].*@/s.test(url)) return '';
  const [, scheme, user, place] = /^([\w+.-]+:\/\/)?(.*@)?([^?#]*)/s.exec(url) ?? [];
  return `${scheme ?? ''}${user === 'git@' ? user : ''}${place}`;
}

export function configFile(settings: Setting[]): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  return settings
    .map(([key, value]) => {
      const [section, ...rest] = key.split('.');
      const name = rest.pop();
      const heading = rest.length > 0 ? `${section} ${quoted(rest.join('.'))}` : section;
      return `[${heading}]\n\t${name} = ${quoted(value)}\n`;
    })
    .join('');
}
