// In a thread of its own, since a hostile page can take any time and memory to convert.

import { parentPort, workerData } from 'node:worker_threads';
import { decodeBuffer } from 'encoding-sniffer';
import Turndown from 'turndown';

export interface Conversion {
  bytes: Uint8Array;
  mediaType: string;
  charset: string | undefined;
  url: string;
}

function toMarkdown(html: string, url: string): string {
  let base = url;
  const turndown = new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced', bulletListMarker: '-' })
    .remove(['script', 'style', 'noscript', 'template', 'iframe'])
    .remove((node) => node.nodeName.toLowerCase() === 'svg')
    .addRule('title', { filter: 'title', replacement: (content) => `\n\n${content.trim()}\n\n` })
    .addRule('base', {
      filter: 'base',
      replacement: (_, node) => {
        base = URL.parse(node.getAttribute('href') ?? '', url)?.href ?? url;
        return '';
      },
    })
    .addRule('links', {
      filter: (node) => node.nodeName === 'A' && node.hasAttribute('href'),
      replacement: (content, node) => {
        const target = URL.parse(node.getAttribute('href') ?? '', base);
        const label = oneLine(content);
        return label && target && /^(https?|mailto):$/.test(target.protocol)
          ? `[${label}](${target})`
          : label;
      },
    })
    .addRule('images', { filter: 'img', replacement: (_, node) => node.getAttribute('alt') ?? '' })
    .addRule('cells', {
      filter: ['td', 'th'],
      replacement: (content) => ` ${oneLine(content).replaceAll('|', '\\|')} |`,
    })
    .addRule('rows', {
      filter: 'tr',
      replacement: (content, row) => {
        const isFirst = row.closest('table')?.querySelector('tr') === row;
        return `\n|${content}\n${isFirst ? `|${' --- |'.repeat(row.children.length)}\n` : ''}`;
      },
    })
    .addRule('row groups', { filter: ['thead', 'tbody', 'tfoot'], replacement: (content) => content });
  // A model reads this, and would copy a backslash in `snake\_case` into its code and its URLs.
  turndown.escape = (text) => text;
  return turndown.turndown(html);
}

function oneLine(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

const { bytes, mediaType, charset, url }: Conversion = workerData;
const text = decodeBuffer(Buffer.from(bytes), {
  transportLayerEncodingLabel: charset,
  defaultEncoding: 'utf8',
  // Only markup declares its own encoding. In other text, what looks like that is a quotation, and just a BOM counts.
  maxBytes: /html|xml/.test(mediaType) ? 1024 : 3,
});
parentPort?.postMessage(mediaType.includes('html') ? toMarkdown(text, url) : text);
