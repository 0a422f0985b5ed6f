// Loaded into a server. A timer fires once in each turn of the event loop, and notes the CPU time that the thread has used since the last.

const { appendFileSync, readFileSync } = require('node:fs');

const cpuMillis = () => Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0]) / 1e6;

let last = cpuMillis();
if (require('node:worker_threads').isMainThread) {
  setInterval(() => {
    const used = cpuMillis() - last;
    last += used;
    if (used > 1) appendFileSync(process.env.TURNS_FILE, `${used}\n`);
  }, 1).unref();
}
