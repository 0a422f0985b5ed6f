// What to tell an operator whose engine cannot make sandboxes.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import { DEFAULT_IMAGE } from '../../../config/config.js';
import { messageOf } from '../../../wire/errors.js';

const require = createRequire(import.meta.url);

export function noEngine(error: unknown): Error {
  return new Error(
    `Cuttle cannot reach the Docker engine for its sandboxes: ${messageOf(error)}
Start Docker or Podman's API service, or point DOCKER_HOST at one. See docs/reference/server/docker.md.`,
  );
}

export function noImage(image: string): Error {
  const folder = join(require.resolve('#runner'), '../../deploy/sandbox');
  const remedy =
    image === DEFAULT_IMAGE
      ? `Build it:\n  docker build -t ${image} "${folder}"`
      : `Build it, or pull it:\n  docker pull ${image}`;
  return new Error(`The Docker engine has no image ${image}. ${remedy}`);
}

export function noRuntime(runtime: string, usable: string[]): Error {
  return new Error(
    `sandboxes.docker.runtime: The engine would not use ${runtime}, only ${usable.join(', ')}.
Register it with Docker, or make it Podman's default. See docs/reference/server/docker.md.`,
  );
}

export function cannotStart(image: string, error: unknown): Error {
  return new Error(
    `A container of the image ${image} did not start: ${messageOf(error).trim()}
An image needs Node 20 or later, bash and git. See docs/reference/server/docker.md.`,
  );
}

export function nothingToKeep(): Error {
  return new Error(
    "The container runtime hides a container's files from the engine, so packages cannot be kept. Give gVisor --overlay2=none.",
  );
}
