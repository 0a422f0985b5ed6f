// The filter on a sandbox's system calls, as the classic BPF program that bubblewrap hands to the kernel.

/** The kernel's `AUDIT_ARCH` values. A 64-bit program can also call as a 32-bit one does, by other numbers. */
const ABIS = { x64: 0xc000_003e, i386: 0x4000_0003, arm64: 0xc000_00b7, arm: 0x4000_0028 };

/** What needs no capability, and either reaches past a sandbox's namespaces or is a common way into the kernel. */
const REFUSED: Record<string, Record<keyof typeof ABIS, number>> = {
  add_key: { x64: 248, i386: 286, arm64: 217, arm: 309 },
  request_key: { x64: 249, i386: 287, arm64: 218, arm: 310 },
  keyctl: { x64: 250, i386: 288, arm64: 219, arm: 311 },
  syslog: { x64: 103, i386: 103, arm64: 116, arm: 103 },
  bpf: { x64: 321, i386: 357, arm64: 280, arm: 386 },
  perf_event_open: { x64: 298, i386: 336, arm64: 241, arm: 364 },
  userfaultfd: { x64: 323, i386: 374, arm64: 282, arm: 388 },
  io_uring_setup: { x64: 425, i386: 425, arm64: 425, arm: 425 },
  io_uring_enter: { x64: 426, i386: 426, arm64: 426, arm: 426 },
  io_uring_register: { x64: 427, i386: 427, arm64: 427, arm: 427 },
};

const ABIS_BY_ARCHITECTURE: Partial<Record<string, (keyof typeof ABIS)[]>> = {
  x64: ['x64', 'i386'],
  arm64: ['arm64', 'arm'],
};

/** Calls of the x32 ABI pass for x64's, with this added to their numbers. All are refused. */
const FIRST_X32_CALL = 0x4000_0000;

const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
/** Offsets in the kernel's `seccomp_data`. */
const [CALL_NUMBER, CALL_ABI] = [0, 4];
const [ALLOW, FAIL_WITH_EPERM, KILL_PROCESS] = [0x7fff_0000, 0x0005_0001, 0x8000_0000];

export function seccompFilter(architecture: string): Buffer {
  const abis = ABIS_BY_ARCHITECTURE[architecture];
  if (!abis)
    throw new Error(
      `Cuttle can filter a sandbox's system calls only on x64 and arm64, and this machine is ${architecture}.\nSet CUTTLE_SANDBOX=docker, whose engine has a filter of its own.`,
    );
  return Buffer.concat([
    instruction(LOAD, CALL_ABI),
    ...abis.flatMap((abi) => onlyIf(IF_EQUAL, ABIS[abi], rulesFor(abi))),
    instruction(RETURN, KILL_PROCESS),
  ]);
}

function rulesFor(abi: keyof typeof ABIS): Buffer[] {
  const refuse = [instruction(RETURN, FAIL_WITH_EPERM)];
  return [
    instruction(LOAD, CALL_NUMBER),
    ...onlyIf(IF_AT_LEAST, FIRST_X32_CALL, refuse),
    ...Object.values(REFUSED).flatMap((numbers) => onlyIf(IF_EQUAL, numbers[abi], refuse)),
    instruction(RETURN, ALLOW),
  ];
}

function onlyIf(comparison: number, value: number, body: Buffer[]): Buffer[] {
  return [instruction(comparison, value, body.length), ...body];
}

/** The kernel's `sock_filter`. */
function instruction(operation: number, value: number, skipIfFalse = 0): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeUInt16LE(operation, 0);
  bytes.writeUInt8(skipIfFalse, 3);
  bytes.writeUInt32LE(value, 4);
  return bytes;
}
