// The test programs that come from conda-forge, in a cache folder that every checkout shares.
// It may import nothing from npm.

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'cuttle-tests');
export const CONDA_BIN = join(CACHE, 'conda/bin');
export const CONDA_GO = join(CACHE, 'go/bin/go');
/** For what needs a newer Node than the server does. */
export const NODE_22 = join(CACHE, 'node-22/bin/node');
/** It has llama-server, and a Python that can download and convert a model for it. */
export const LLAMA_BIN = join(CACHE, 'llama/bin');

/** Each package, and a program that it brings. */
const PACKAGES = {
  seaweedfs: 'weed',
  etcd: 'etcd',
  'kubernetes-server': 'kube-apiserver',
  'kubernetes-client': 'kubectl',
  'docker-compose': 'docker-compose',
};

export function installCondaPrograms(system) {
  const isThere = (program) => existsSync(join(CONDA_BIN, program)) || system.has(program);
  if (!Object.values(PACKAGES).every(isThere)) install(system, 'conda', Object.keys(PACKAGES));
}

export function installGo(system) {
  if (!existsSync(CONDA_GO)) install(system, 'go', ['go-nocgo']);
}

export function installNode22(system) {
  if (!existsSync(NODE_22)) install(system, 'node-22', ['nodejs=22.22']);
}

export function installLlama(system) {
  if (existsSync(join(LLAMA_BIN, 'llama-server'))) return;
  const packages = ['llama.cpp=9222=cpu*', 'gguf', 'huggingface_hub', 'safetensors', 'ml_dtypes'];
  install(system, 'llama', packages, { required: true });
}

function install({ has, run, fail }, folder, packages, { required = Boolean(process.env.CI) } = {}) {
  const create = ['create', '-y', '-p', join(CACHE, folder), '-c', 'conda-forge', '--override-channels'];
  if (has('micromamba') && run('micromamba', ...create, ...packages)) return;

  const message = `Could not install ${packages.join(', ')} from conda-forge, which takes micromamba on the PATH.`;
  if (required) fail(message);
  console.error(`${message} The tests that need them will be skipped.`);
}
