import { spawnSync } from 'node:child_process';
import { constants } from 'node:os';
import { describe, expect, test } from 'vitest';
import { seccompFilter } from '../../src/confinement/seccomp.js';
import { useDeployment } from '../support/deployment.js';

const { EPERM } = constants.errno;
const isX64 = process.arch === 'x64';

/** The keyring's three calls, syslog, bpf, perf_event_open, userfaultfd, and io_uring's three. */
const REFUSED = isX64
  ? [248, 249, 250, 103, 321, 298, 323, 425, 426, 427]
  : [217, 218, 219, 116, 280, 241, 282, 425, 426, 427];
const X32_GETPID = 0x4000_0000 + 39;

/** Prints the error of each call. The arguments are invalid, so none would do anything if it got through. */
const errorsOf = (calls: number[]) => `import ctypes
libc = ctypes.CDLL(None, use_errno=True)
print(*[libc.syscall(call, *[ctypes.c_long(-1)] * 5) and ctypes.get_errno() for call in ${JSON.stringify(calls)}])`;

/** Prints whether i386's getpid works, and what its keyctl returns for an operation that does not exist. */
const AS_I386 = `import ctypes, mmap, os, struct
def call(number):
    page = mmap.mmap(-1, 4096, prot=7)
    # push rbx; mov eax, number; mov ebx, -1; int 0x80; pop rbx; ret
    page.write(bytes.fromhex("53b8") + struct.pack("<I", number) + bytes.fromhex("bbffffffffcd805bc3"))
    return ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
print(call(20) == os.getpid(), call(288))`;
const hasI386 = isX64 && spawnSync('/usr/bin/python3', ['-c', AS_I386], { env: {} }).signal === null;

describe.each([false, true])('with ordinaryUser %s', (ordinaryUser) => {
  const cuttle = useDeployment({ ordinaryUser });
  const python = async (script: string) =>
    (await (await cuttle.workbench()).bash(`python3 -c '${script}'`)).text;

  test('the risky system calls are refused, as is every call of the x32 ABI', async () => {
    const calls = [...REFUSED, X32_GETPID];
    expect(await python(errorsOf(calls))).toBe(calls.map(() => EPERM).join(' '));
  });

  test.runIf(hasI386)('32-bit calls work, under the same filter (needs a kernel that has them)', async () => {
    expect(await python(AS_I386)).toBe(`True -${EPERM}`);
  });

  test('every process has the filter, no key is listed, and a tracer still works', async () => {
    const { bash } = await cuttle.workbench();
    expect((await bash("grep -h '^Seccomp:' /proc/[0-9]*/status | sort -u")).text).toBe('Seccomp:\t2');
    expect((await bash('test -f /proc/keys || echo covered')).text).toBe('covered');
    const PTRACE_TRACEME = 0;
    expect(await python(`import ctypes; print(ctypes.CDLL(None).ptrace(${PTRACE_TRACEME}, 0, 0, 0))`)).toBe(
      '0',
    );
  });
});

test('an architecture with no filter is refused, with the way out', () => {
  expect(() => seccompFilter('riscv64')).toThrow(/this machine is riscv64\.\nSet CUTTLE_SANDBOX=docker/);
});
