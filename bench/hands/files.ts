import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { API_KEY } from '../../test/support/server.js';
import { startRig } from '../rig.js';
import { type Figure, peakMegabytes, residentMegabytes, timed } from '../support/measure.js';

const MB = 2 ** 20;
const SIZE = 500;

/** The SDK would hold the whole file in this process, so the form is written here. */
async function upload(url: string, megabytes: number): Promise<void> {
  const headers = {
    'x-api-key': API_KEY,
    'content-type': 'multipart/form-data; boundary=cuttle-bench-boundary',
  };
  const sending = request(`${url}/v1/files`, { method: 'POST', headers });
  const answer = new Promise((answered) => sending.on('response', (response) => answered(json(response))));
  await pipeline(function* () {
    yield '--cuttle-bench-boundary\r\nContent-Disposition: form-data; name="file"; filename="large"\r\n\r\n';
    for (let sent = 0; sent < megabytes; sent++) yield randomBytes(MB);
    yield '\r\n--cuttle-bench-boundary--';
  }, sending);
  if ((await answer).size_bytes !== megabytes * MB) throw new Error(JSON.stringify(await answer));
}

/** From the server's resident memory just before, to the kernel's own mark of its peak. */
async function growth(pid: number, work: () => Promise<unknown>): Promise<string> {
  await sleep(1000);
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  const before = residentMegabytes(pid);
  const millis = await timed(work);
  const peak = peakMegabytes(pid);
  return `+${(peak - before).toFixed(0)} MB (from ${before.toFixed(0)} MB; ${(millis / 1000).toFixed(1)} s)`;
}

export async function files(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const { server, client } = rig;
    const uploaded = await growth(server.process.pid, () => upload(server.url, SIZE));

    const conversation = await rig.open();
    await rig.turn(conversation, `$ head -c ${SIZE}M /dev/urandom > /mnt/session/outputs/large`);
    conversation.close();
    // What the checkpoint left in memory would hide what the download takes.
    await server.stop();
    await server.start();
    const [output] = (await client.beta.files.list({ scope_id: conversation.id })).data;
    const downloaded = await growth(server.process.pid, async () => {
      let size = 0;
      for await (const chunk of (await client.beta.files.download(output.id)).body) size += chunk.length;
      if (size !== SIZE * MB) throw new Error(`Only ${size} bytes came.`);
    });
    return [
      [`Memory during a ${SIZE} MB upload`, uploaded],
      [`Memory during a ${SIZE} MB download`, downloaded],
    ];
  } finally {
    await rig.stop();
  }
}
