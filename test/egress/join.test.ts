import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { expect, test } from 'vitest';
import { join } from '../../src/runner/join.js';
import { gate } from '../support/conversation.js';

test('a slow client gets the last bytes of a host that has closed', async () => {
  const reading = gate();
  let received = '';
  const client = new Duplex({
    read() {},
    async write(chunk, _, done) {
      await reading.opened;
      if (!this.destroyed) received += chunk;
      done();
    },
  });
  const host = new Duplex({ allowHalfOpen: false, read() {}, write: (_chunk, _, done) => done() });
  join(client, host);
  host.push('The end.');
  host.push(null);
  await once(host, 'close');
  reading.open();
  await once(client, 'close');
  expect(received).toBe('The end.');
});
