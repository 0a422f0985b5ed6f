// Images made by hand, a real registry on loopback to hold them, and the command that pulls them.

import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { expect, vi } from 'vitest';
import { ownIdRange } from '../../src/hands/sandbox/systems/ids.js';
import { ARCHITECTURE } from '../../src/hands/sandbox/systems/image.js';
import { freePorts } from '../support/ports.js';
import { NOBODY, ROOT } from '../support/server.js';

const sha = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

export function tarOf(...entries) {
  const tar = pack();
  for (const { text = '', ...header } of entries) tar.entry(header, header.type ? undefined : text);
  tar.finalize();
  return buffer(Readable.from(tar));
}

export const link = (name, linkname, type = 'symlink') => ({ name, linkname, type });

export async function startRegistry(folder: string) {
  const host = `127.0.0.1:${(await freePorts(1))[0]}`;
  const storage = { filesystem: { rootdirectory: join(folder, 'registry') } };
  const config = { version: '0.1', storage, http: { addr: host }, validation: { disabled: true } };
  fs.writeFileSync(join(folder, 'registry.yml'), JSON.stringify(config));
  const child = spawn('docker-registry', ['serve', join(folder, 'registry.yml')], {
    stdio: 'ignore',
    env: { PATH: process.env.PATH },
  });
  await once(child, 'spawn');
  const base = `http://${host}/v2/test`;
  await vi.waitFor(() => fetch(`http://${host}/v2/`), 30_000);

  async function put(url, mediaType, body) {
    const response = await fetch(url, { method: 'PUT', body, headers: { 'content-type': mediaType } });
    expect(response.status, await response.text()).toBe(201);
    return { mediaType, digest: sha(body), size: Buffer.byteLength(body) };
  }
  async function blob(kind, body) {
    const { headers } = await fetch(`${base}/blobs/uploads/`, { method: 'POST' });
    const part = await put(
      `${headers.get('location')}&digest=${sha(body)}`,
      'application/octet-stream',
      body,
    );
    return { ...part, mediaType: `application/vnd.oci.image.${kind}` };
  }
  function manifest(tag, kind, fields) {
    const mediaType = `application/vnd.oci.image.${kind}.v1+json`;
    return put(
      `${base}/manifests/${tag}`,
      mediaType,
      JSON.stringify({ schemaVersion: 2, mediaType, ...fields }),
    );
  }
  async function push(
    tag,
    tars,
    { architecture = ARCHITECTURE, store = (tar) => gzipSync(tar, { level: 1 }) } = {},
  ) {
    const rootfs = { type: 'layers', diff_ids: tars.map(sha) };
    const settings = JSON.stringify({ os: 'linux', architecture, config: { Env: ['A=b=c'] }, rootfs });
    const layers = await Promise.all(tars.map((tar) => blob('layer.v1.tar+gzip', store(tar))));
    const part = await manifest(tag, 'manifest', { config: await blob('config.v1+json', settings), layers });
    return { ...part, platform: { os: 'linux', architecture } };
  }
  return { host, push, manifest, stop: () => child.kill() && once(child, 'close') };
}

/** A machine where `nobody` has a home, and the subordinate ids that root uses. Its mounts are private. */
export function machineIn(parent: string, { asUser = false, hasIds = true, uid = NOBODY } = {}) {
  const folder = fs.mkdtempSync(join(parent, 'machine-'));
  const [app, home] = [join(folder, 'app'), join(folder, 'home')];
  fs.chmodSync(folder, 0o755);
  for (const path of [app, home]) fs.mkdirSync(path);
  fs.chownSync(home, NOBODY, NOBODY);
  fs.writeFileSync(join(folder, 'ids'), hasIds ? `nobody:${ownIdRange().uid}:65536\n` : '');
  fs.writeFileSync(
    join(folder, 'passwd'),
    `root:x:0:0::/:/bin/sh\nnobody:x:${NOBODY}:${NOBODY}::${home}:/bin/sh\n`,
  );
  const script = `mount --bind "$0" app && mount --bind ids /etc/subuid && mount --bind ids /etc/subgid &&
    mount --bind passwd /etc/passwd && exec "$@"`;
  const user = asUser ? ['setpriv', `--reuid=${uid}`, `--regid=${NOBODY}`, '--clear-groups'] : [];
  const command = [
    '--mount',
    'sh',
    '-c',
    script,
    ROOT,
    ...user,
    process.execPath,
    `${app}/dist/cli.js`,
    'rootfs',
  ];
  const options = { cwd: folder, env: { PATH: process.env.PATH, HOME: asUser ? home : folder } };
  return {
    home,
    systems: join(options.env.HOME, '.cache/cuttle/systems'),
    rootfs: async (...args: string[]) =>
      (await promisify(execFile)('unshare', [...command, ...args], options)).stdout,
  };
}
