import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { CACHE, LLAMA_BIN } from '../../scripts/conda.mjs';

/** Vitest's global setup. It names, in CUTTLE_LIVE_GGUF, the file of the model to serve. */
export default function getModel() {
  const named = process.env.CUTTLE_LIVE_MODEL;
  const args = ['scripts/live-model.py', join(CACHE, 'models'), ...(named ? [named] : [])];
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: '1' };
  const printed = execFileSync(join(LLAMA_BIN, 'python'), args, {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.env.CUTTLE_LIVE_GGUF = printed.toString().trim();
  console.error(`The model is ${process.env.CUTTLE_LIVE_GGUF}.`);
}
