// Loaded into a server. After each full collection of garbage, it notes how many megabytes of the heap are still in use.

const { renameSync, writeFileSync } = require('node:fs');
const { constants, PerformanceObserver } = require('node:perf_hooks');

function note() {
  writeFileSync(`${process.env.HEAP_FILE}.new`, String(process.memoryUsage().heapUsed / 2 ** 20));
  renameSync(`${process.env.HEAP_FILE}.new`, process.env.HEAP_FILE);
}

if (require('node:worker_threads').isMainThread) {
  note();
  new PerformanceObserver((list) => {
    if (list.getEntries().some(({ detail }) => detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR)) note();
  }).observe({ type: 'gc' });
}
