import { hasPi } from '../../scripts/npm-programs.mjs';
import { descendantsFrom } from './processes.js';

export { PI_ENV } from '../../scripts/npm-programs.mjs';

export const ON_PI = { metadata: { 'cuttle.harness': 'pi' } };

/** CI never skips: there a missing package is a failure. */
export const skipPi = !hasPi() && !process.env.CI;

/** The processes of pi that descend from this one. */
export function pisOf(pid: number | string): string[] {
  return descendantsFrom('pi-program.cjs', pid);
}

/** The results that the model is told in a request's last message. */
export function resultsIn({ messages }) {
  return messages
    .findLast(({ role }) => role === 'user')
    .content.filter(({ type }) => type === 'tool_result')
    .map(({ content, is_error = false }) => ({ text: content[0].text, isError: is_error, content }));
}
