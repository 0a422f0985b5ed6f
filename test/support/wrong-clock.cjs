// Preloaded into a server. Its clock is ahead by the milliseconds in a file, which a test may change at any time.

const { readFileSync } = require('node:fs');

const offset = () => Number(readFileSync(process.env.CUTTLE_TEST_CLOCK, 'utf8'));
const trueNow = Date.now;
Date.now = () => trueNow() + offset();
globalThis.Date = new Proxy(Date, {
  construct: (target, given, subclass) =>
    Reflect.construct(target, given.length > 0 ? given : [Date.now()], subclass),
});
