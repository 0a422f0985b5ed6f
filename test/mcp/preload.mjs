// Loaded into the official MCP programs, which listen on every interface and expect a newer Node.

import dns from 'node:dns';
import fs from 'node:fs';
import { register } from 'node:module';
import { Server } from 'node:net';

// They read their port straight after `listen`, which given a host would first wait for this.
dns.lookup = (...args) => args.at(-1)(null, '127.0.0.1', 4);

const { listen } = Server.prototype;
Server.prototype.listen = function onLoopback(port, ...rest) {
  this.once('listening', () => console.log(`loopback port ${this.address().port}`));
  return listen.call(this, Number(port), '127.0.0.1', ...rest.filter((each) => typeof each === 'function'));
};

// The conformance suite imports `globSync`, and does not call it for a scenario.
if (!fs.globSync) {
  const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
  const withGlob = asModule(
    `export * from 'node:fs'; export { default } from 'node:fs'; export let globSync;`,
  );
  register(
    asModule(`export const resolve = (name, context, next) =>
      next(name === 'fs' && context.parentURL.includes('/conformance/') ? ${JSON.stringify(withGlob)} : name, context);`),
  );
}
