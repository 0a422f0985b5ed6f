import { toJsxRuntime } from 'hast-util-to-jsx-runtime';
import { common, createLowlight } from 'lowlight';
import type { ReactNode } from 'react';
import { Fragment, jsx, jsxs } from 'react/jsx-runtime';

/** Some grammars take quadratic time on odd text. */
const MAX_CHARACTERS = 20_000;
const MAX_LINE_CHARACTERS = 1000;

const lowlight = createLowlight(common);

type Tree = ReturnType<typeof lowlight.highlight>;
type Token = Extract<Tree['children'][number], { type: 'element' }>['children'][number];

/** `language` is a name, or a file's extension. Elements are made from a tree, never from HTML. */
export function highlight(text: string, language: string): ReactNode {
  return canHighlight(text, language) ? render(lowlight.highlight(language, text)) : text;
}

/** The text is read whole, so a string or a comment keeps its colour from line to line. */
export function highlightLines(text: string, language: string): ReactNode[] {
  if (!canHighlight(text, language)) return text.split('\n');
  const lines = linesOf(lowlight.highlight(language, text).children);
  return lines.map((children) => render({ type: 'root', children }));
}

function canHighlight(text: string, language: string): boolean {
  if (text.length > MAX_CHARACTERS || !lowlight.registered(language)) return false;
  return text.split('\n').every((line) => line.length <= MAX_LINE_CHARACTERS);
}

function render(tree: Tree): ReactNode {
  return toJsxRuntime(tree, { Fragment, jsx, jsxs });
}

function linesOf(nodes: Tree['children']): Token[][] {
  const lines: Token[][] = [[]];
  for (const node of nodes) {
    const [first, ...rest] = piecesOf(node);
    if (first) lines.at(-1)?.push(first);
    lines.push(...rest.map((piece) => [piece]));
  }
  return lines;
}

/** One for each line that the node is on. */
function piecesOf(node: Tree['children'][number]): Token[] {
  if (node.type === 'text') return node.value.split('\n').map((value) => ({ ...node, value }));
  return node.type === 'element' ? linesOf(node.children).map((children) => ({ ...node, children })) : [];
}
