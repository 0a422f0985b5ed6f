// Counts the tokens of requests with llama.cpp, and the vocabulary of the live tests' model.

import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, LLAMA_BIN } from '../../scripts/conda.mjs';
import { blocksOf, type MessagesRequest } from '../../src/model/stand-in/request.js';

const TOKENIZER = join(LLAMA_BIN, 'llama-tokenize');
export const VOCABULARY = 'SmolLM2-135M-Instruct';
const GGUF = join(CACHE, 'models', `${VOCABULARY}.gguf`);
/** One token, which no piece has. */
const SEPARATOR = '<|im_end|>';

export const canCount = existsSync(TOKENIZER) && existsSync(GGUF);

export interface Tokens {
  /** Of the first request. */
  tools: number;
  first: number;
  sent: number;
  /** What follows the longest run of pieces that an earlier request also began with. */
  uncached: number;
}

export function tokensOf(requests: MessagesRequest[]): Tokens {
  const all = requests.map(piecesOf);
  const sizes = sizesOf([...new Set(all.flat())]);
  const sum = (pieces: string[]) => pieces.reduce((total, piece) => total + sizes.get(piece), 0);
  const fresh = all.flatMap((pieces, index) =>
    pieces.slice(Math.max(0, ...all.slice(0, index).map((earlier) => sharedLength(earlier, pieces)))),
  );
  return {
    tools: sum(all[0].slice(0, requests[0].tools.length)),
    first: sum(all[0]),
    sent: sum(all.flat()),
    uncached: sum(fresh),
  };
}

function sharedLength(earlier: string[], pieces: string[]): number {
  const differing = pieces.findIndex((piece, index) => piece !== earlier[index]);
  return differing < 0 ? pieces.length : differing;
}

/** What a model reads, in the order that it is cached. Ids, signatures and a chat template's own tokens are left out. */
function piecesOf({ tools = [], system, messages }: MessagesRequest): string[] {
  return [
    ...tools.map((tool) => JSON.stringify(tool, withoutSettings)),
    ...[system, ...messages.map(({ content }) => content)].flatMap(blocksOf).map(textOf),
  ];
}

/** These are for the provider, and no model reads them. */
const withoutSettings = (key: string, value: unknown) =>
  key === 'cache_control' || key === 'eager_input_streaming' ? undefined : value;

function textOf(block): string {
  if (block.type === 'tool_use') return JSON.stringify({ name: block.name, input: block.input });
  if (block.type === 'tool_result') return blocksOf(block.content).map(textOf).join('\n');
  return block.text ?? block.thinking;
}

function sizesOf(pieces: string[]): Map<string, number> {
  const args = ['--model', GGUF, '--stdin', '--ids', '--no-bos', '--no-escape', '--log-disable'];
  const input = pieces.map((piece) => piece + SEPARATOR).join('');
  const ids: number[] = JSON.parse(execFileSync(TOKENIZER, args, { input, maxBuffer: 2 ** 28 }).toString());
  const ends = ids.flatMap((id, index) => (id === ids.at(-1) ? [index] : []));
  if (ends.length !== pieces.length) throw new Error(`A request has ${SEPARATOR} in it.`);
  return new Map(pieces.map((piece, index) => [piece, ends[index] - (ends[index - 1] ?? -1) - 1]));
}
