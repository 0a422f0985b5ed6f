import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, fsyncSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { promisify } from 'node:util';
import { type Rig, startRig } from '../rig.js';
import { type Figure, median, residentMegabytes } from '../support/measure.js';

const HOST = '127.0.0.2';
const BLOCK = Buffer.from(randomBytes(3 * 2 ** 18).toString('base64'));
// With the same one or two authorities on both sides, since curl reads them all anew for each connection.
const CURL = `curl -sS --fail --cacert "$NODE_EXTRA_CA_CERTS" -o /dev/null -H "x-key: $TOKEN" -w '%{time_total}\\n'`;

const CREDENTIAL = {
  type: 'environment_variable',
  secret_name: 'TOKEN',
  secret_value: `sk-${randomBytes(24).toString('hex')}`,
  networking: { type: 'limited', allowed_hosts: [HOST] },
};

type Origin = Awaited<ReturnType<typeof startOrigin>>;

/** The same curl command, in a sandbox and on the host by turns. The times are curl's own. */
export async function egress(): Promise<Figure[]> {
  const origin = await startOrigin();
  const figures: Figure[] = [];
  try {
    for (const secret of [false, true]) {
      const rig = await startRig({
        CUTTLE_ALLOW_PRIVATE_HOSTS: HOST,
        NODE_EXTRA_CA_CERTS: origin.certificate,
      });
      figures.push(...(await measure(rig, origin, secret).finally(rig.stop)));
    }
    return [
      ...figures,
      ['One synced write, as each use of a secret makes', `${syncedWrite().toFixed(2)} ms`],
    ];
  } finally {
    origin.stop();
  }
}

async function measure(rig: Rig, origin: Origin, secret: boolean): Promise<Figure[]> {
  const vault = await rig.client.beta.vaults.create({ display_name: 'bench' });
  if (secret) await rig.client.beta.vaults.credentials.create(vault.id, { auth: CREDENTIAL });
  const conversation = await rig.open({ vault_ids: [vault.id] });

  const millis = (output: string) =>
    output
      .trim()
      .split('\n')
      .map((seconds) => Number(seconds) * 1000);
  const proxied = async (args: string) => millis((await rig.turn(conversation, `$ ${CURL} ${args}`)).text);
  const env = {
    PATH: process.env.PATH,
    NODE_EXTRA_CA_CERTS: origin.certificate,
    TOKEN: secret ? CREDENTIAL.secret_value : '',
  };
  const direct = async (args: string) =>
    millis((await promisify(execFile)('sh', ['-c', `${CURL} ${args}`], { env })).stdout);

  const added = async (args: string) => {
    const [inside, outside] = [[], []];
    for (let round = 0; round < 10; round++) {
      inside.push(...(await proxied(args)).slice(1));
      outside.push(...(await direct(args)).slice(1));
    }
    const [through, floor] = [median(inside), median(outside)];
    return `${through < floor ? '' : '+'}${(through - floor).toFixed(2)} ms (${through.toFixed(2)} ms; direct ${floor.toFixed(2)} ms)`;
  };

  const download = async () => {
    const memory = () => residentMegabytes(rig.server.process.pid);
    const samples = [memory()];
    const sampling = setInterval(() => samples.push(memory()), 10);
    const [through] = await proxied(`${origin.url}/large`).finally(() => clearInterval(sampling));
    const [floor] = await direct(`${origin.url}/large`);
    const time = `${(through / 1000).toFixed(1)} s (direct ${(floor / 1000).toFixed(1)} s)`;
    return `${samples[0].toFixed(0)} MB before, ${Math.max(...samples).toFixed(0)} MB at peak; ${time}`;
  };

  const how = secret ? 'given a secret' : 'passed through';
  const figures: Figure[] = [
    [`Small HTTPS request, ${how}`, await added(`'${origin.url}/[0-200]'`)],
    ['The same, on a new connection', await added(`-H 'Connection: close' '${origin.url}/[0-20]'`)],
    [`1 GB download, ${secret ? 'scrubbed' : how}`, await download()],
  ];
  conversation.close();
  return figures;
}

/** The disk's share of an audit record, in milliseconds. */
function syncedWrite(): number {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-bench-'));
  const file = openSync(join(folder, 'log'), 'w');
  const times = Array.from({ length: 200 }, () => {
    const start = performance.now();
    writeSync(file, BLOCK, 0, 16_384);
    fsyncSync(file);
    return performance.now() - start;
  });
  closeSync(file);
  rmSync(folder, { recursive: true });
  return median(times);
}

async function startOrigin() {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-bench-'));
  const [certificate, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = `req -x509 -subj /CN=bench -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:${HOST}`;
  execFileSync('openssl', [...request.split(' '), '-out', certificate, '-keyout', key], {
    env: { PATH: process.env.PATH },
    stdio: 'pipe',
  });
  const server = createServer(
    { cert: readFileSync(certificate), key: readFileSync(key) },
    ({ url, headers }, response) => {
      // A placeholder that was not swapped fails the run.
      if (headers['x-key'] && headers['x-key'] !== CREDENTIAL.secret_value) response.writeHead(401).end();
      else if (url === '/large') pipeline(Readable.from(Array(1024).fill(BLOCK)), response, () => {});
      else response.end('ok');
    },
  );
  await once(server.listen(0, HOST), 'listening');
  return {
    url: `https://${HOST}:${server.address().port}`,
    certificate,
    stop() {
      server.close().closeAllConnections();
      rmSync(folder, { recursive: true });
    },
  };
}
