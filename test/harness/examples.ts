import { readFileSync } from 'node:fs';

export const EXTENDING = 'docs/reference/extending';

/** The first JavaScript block of a page on extending Cuttle. */
export function exampleIn(page: string) {
  return /```js\n(.*?)```/s.exec(readFileSync(`${EXTENDING}/${page}`, 'utf8'))[1];
}
