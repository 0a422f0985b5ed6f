// The plain pages that Cuttle itself serves at a preview's origin.

import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';

export interface PlainPage {
  status: number;
  title: string;
  text: string;
  /** A path of the same origin, offered as a link. */
  onward?: string;
  headers?: OutgoingHttpHeaders;
}

const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export function sendPage(
  response: ServerResponse,
  { status, title, text, onward, headers }: PlainPage,
): void {
  if (response.headersSent) return void response.destroy();
  response.writeHead(status, { ...HEADERS, ...headers }).end(`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>${escaped(title)}</title>
<main style="font: 16px/1.5 system-ui; max-width: 34em; margin: 20vh auto; padding: 0 1em">
<h1>${escaped(title)}</h1>
<p>${escaped(text)}</p>
${onward === undefined ? '' : `<p><a href="${escaped(onward)}">Go on to the preview</a></p>`}
</main>
`);
}

function escaped(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
