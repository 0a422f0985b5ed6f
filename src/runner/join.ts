import { type Duplex, finished } from 'node:stream';

/**
 * Passes bytes both ways until either end is gone. The client gets all that the host sent before it closed,
 * where `pipeline` would drop what had yet to be written.
 */
export function join(client: Duplex, host: Duplex): void {
  client.pipe(host).pipe(client);
  finished(client, (error) => error && host.destroy(error));
  host
    .on('error', () => {})
    .once('close', () => {
      client.unpipe().resume();
      client.end(() => client.destroy());
    });
}
