import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import Fastify from 'fastify';
import { expect, onTestFinished, test, vi } from 'vitest';
import { hangUpOnClose } from '../../src/api/hang-up.js';
import { gate } from '../support/conversation.js';

test('a shutdown waits for a request under way, and not for its connection or an unused one', async () => {
  // The deadline never comes.
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const [app, asked, answer] = [Fastify(), gate(), gate()];
  hangUpOnClose(app);
  app.get('/', async () => {
    asked.open();
    await answer.opened;
    return 'The answer.';
  });
  const { port } = new URL(await app.listen({ host: '127.0.0.1', port: 0 }));
  const unused = connect(Number(port), '127.0.0.1').resume();
  await once(app.server, 'connection');
  const busy = connect(Number(port), '127.0.0.1');
  busy.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  await asked.opened;

  const closed = app.close();
  await once(unused, 'close');
  answer.open();
  expect(await text(busy)).toContain('The answer.');
  await closed;
});
