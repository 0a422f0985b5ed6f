import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename, dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { LLAMA_BIN } from '../../scripts/conda.mjs';
import { freePorts } from '../support/ports.js';

const GGUF = process.env.CUTTLE_LIVE_GGUF;
export const MODEL_NAME = basename(GGUF, '.gguf');
const SMOLLM_TEMPLATE = join(import.meta.dirname, 'chatml-tools.jinja');

/** A real llama-server that lasts for one test. It has one slot, so that what it says of itself is about the last request. */
export async function startLlama(window: number) {
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}`;
  // It repeats the model's path in its answers, so that is relative, to keep it out of the recordings.
  const args = [
    ['--model', basename(GGUF), '--alias', MODEL_NAME, '--ctx-size', String(window)],
    ['--host', '127.0.0.1', '--port', String(port), '--offline', '--no-ui', '--metrics'],
    ['--parallel', '1', '--threads', '1', '--temp', '0', '--reasoning', 'off'],
    // A small model rambles, so every answer ends with its first sentence.
    ['.\n', '. '].flatMap((stop) => ['--reverse-prompt', stop]),
    MODEL_NAME.startsWith('SmolLM2') ? ['--chat-template-file', SMOLLM_TEMPLATE] : [],
  ].flat();
  // With this variable, /slots gives the prompt and what was generated.
  const env = { LLAMA_SERVER_SLOTS_DEBUG: '1' };
  const child = spawn(join(LLAMA_BIN, 'llama-server'), args, {
    cwd: dirname(GGUF),
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  await new Promise((listening, failed) => {
    let log = '';
    child.stderr.on('data', (chunk) => {
      log += chunk;
      if (log.includes('server is listening on')) listening(url);
    });
    exited.then(() => failed(new Error(`llama-server exited: ${log}`)), failed);
  });

  // It may close a connection that it has said it will keep, so none is used twice.
  const ask = (path: string, init: RequestInit = {}) =>
    fetch(url + path, { ...init, headers: { connection: 'close' } });
  const slot = async () => (await (await ask('/slots')).json())[0];

  async function totals() {
    const metrics = await (await ask('/metrics')).text();
    const counter = (name: string) => Number(new RegExp(`^llamacpp:${name} (\\d+)$`, 'm').exec(metrics)[1]);
    return { evaluated: counter('prompt_tokens_total'), predicted: counter('tokens_predicted_total') };
  }

  /** What it has done since `before`, by its own account and not that of any protocol. */
  async function workSince(before) {
    const [{ prompt, generated }, after] = [await slot(), await totals()];
    const body = JSON.stringify({ content: prompt });
    const { tokens } = await (await ask('/tokenize', { method: 'POST', body })).json();
    const evaluated = after.evaluated - before.evaluated;
    const usage = {
      input_tokens: evaluated,
      cache_read_input_tokens: tokens.length - evaluated,
      output_tokens: after.predicted - before.predicted,
    };
    return { prompt, generated, usage };
  }

  const predicted = async () => (await slot()).next_token?.[0].n_decoded ?? 0;
  const busy = async () => (await slot()).is_processing;
  return {
    url,
    ask,
    totals,
    workSince,
    /** How many tokens of the last response it has made. */
    predicted,
    generating: () => expect.poll(async () => (await busy()) && (await predicted()) > 10).toBe(true),
    idle: () => expect.poll(busy).toBe(false),
  };
}
