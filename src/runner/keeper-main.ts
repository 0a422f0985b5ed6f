// The keeper as a program, for a container. Each line of its input is a step, which it answers with a line.

import { createInterface } from 'node:readline';
import { takeKeeperStep } from './keeper.js';

async function serve(root: string): Promise<void> {
  for await (const line of createInterface(process.stdin)) {
    const { data = '', ...step } = JSON.parse(line);
    const answer = await takeKeeperStep(root, { ...step, data: Buffer.from(data, 'base64') }).then(
      (text) => ({ text }),
      (error: Error) => ({ error: error.message }),
    );
    process.stdout.write(`${JSON.stringify(answer)}\n`);
  }
}

process.title = 'cuttle-keeper';
void serve(process.argv[2] ?? '');
