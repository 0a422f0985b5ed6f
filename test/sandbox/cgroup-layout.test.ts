// Folders stand in for the kernel's tree here, so this shows which files Cuttle reads and writes, and not that a limit holds.

import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Cgroups } from '../../src/confinement/cgroups.js';
import { makeRoomIn, ownCgroups, tightestLimit } from '../../src/confinement/own-cgroups.js';

const FILES = ['memory.max', 'memory.swap.max', 'pids.max', 'cpu.max', 'cgroup.subtree_control'];

/** A tree of version 2, in which the process is in the first of `groups`. */
function tree(groups: string[], processes = `${process.pid}\n`) {
  const proc = fs.mkdtempSync(join(tmpdir(), 'cuttle cgroups-'));
  onTestFinished(() => fs.rmSync(proc, { recursive: true }));
  const path = (name: string) => join(proc, 'tree', name);
  const write = (name: string, text: string) => {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), text);
  };
  write('../cgroup', `0::/${groups[0]}\n`);
  write(
    '../mountinfo',
    `35 24 0:30 / ${path('').replaceAll(' ', '\\040')} rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n`,
  );
  for (const group of groups) {
    write(`${group}/cgroup.controllers`, 'cpuset cpu io memory pids\n');
    write(`${group}/cgroup.type`, 'domain\n');
    write(`${group}/cgroup.procs`, processes);
    for (const file of FILES) write(`${group}/${file}`, '');
  }
  return { own: ownCgroups(proc), path, write, read: (name: string) => fs.readFileSync(path(name), 'utf8') };
}

test("in a service's subgroup, the sandboxes' groups go beside the server's", () => {
  const inUnit = ['cuttle-server', '', 'all', 'all/sbx', 'all/sbx.runner'];
  const { own, path, read, write } = tree(inUnit.map((name) => join('cuttle.service', name)));
  const cgroups = new Cgroups(own, 'all', { memory_mb: 3, processes: 300 });
  const enter = cgroups.make(
    'sbx',
    { memory_mb: 1, processes: 100, cpus: 0.5 },
    { memory_mb: 2, processes: 200 },
  );
  const settings = (group: string) => FILES.map((file) => read(`cuttle.service/${group}/${file}`));
  expect(settings('')).toEqual(['', '', '', '', '+memory +pids +cpu']);
  expect(settings('all')).toEqual(['3145728', '0', '300', '', '+memory +pids +cpu']);
  expect(settings('all/sbx')).toEqual(['1048576', '0', '100', '50000 100000', '']);
  expect(enter).toContain(`echo 0 > '${path('cuttle.service/all/sbx.runner/cgroup.procs')}'`);

  write('cuttle.service/cuttle-server/memory.max', 'max\n');
  write('cuttle.service/memory.max', '4096\n');
  expect(tightestLimit(own, ['memory.max'])).toBe(4096);
});

test('a server that is alone in a scope moves into a child of it', () => {
  const { own, path, read } = tree(['run.scope']);
  expect(makeRoomIn(own[0]).folder).toBe(path('run.scope'));
  expect(read('run.scope/cuttle-server/cgroup.procs')).toBe(String(process.pid));
});

test.each([
  ['cuttle.service', undefined, 'cuttle.service lacks DelegateSubgroup=cuttle-server'],
  ['session.scope', `1\n${process.pid}\n`, 'other processes share'],
])('%s is left as it is', (group, processes, reason) => {
  const { own, path, read } = tree([group], processes);
  expect(() => makeRoomIn(own[0])).toThrow(reason);
  expect([read(`${group}/cgroup.subtree_control`), fs.existsSync(path(`${group}/cuttle-server`))]).toEqual([
    '',
    false,
  ]);
});
