// xterm.js writes <style> elements and style attributes, which the console's content policy forbids. Here it is made to
// set the same styles through the object model, which the policy allows. Its `documentOverride` reaches only some of them.

import type { Terminal } from '@xterm/xterm';

HTMLSpanElement.prototype.setAttribute = function (name: string, value: string): void {
  if (name === 'style') this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Gives the way to remove its styles. */
export function openWithinPolicy(terminal: Terminal, box: HTMLElement): () => void {
  const sheets = new Set<CSSStyleSheet>();
  const createReal = document.createElement.bind(document);
  const createElement = (tag: string): HTMLElement => {
    if (tag !== 'style') return createReal(tag);
    const sheet = new CSSStyleSheet();
    sheets.add(sheet);
    document.adoptedStyleSheets.push(sheet);
    const set = (rules: string): void => sheet.replaceSync(rules);
    return Object.defineProperty(createReal('template'), 'textContent', { set });
  };
  // It makes all its <style> elements as it opens.
  Object.assign(document, { createElement });
  try {
    terminal.open(box);
  } finally {
    Reflect.deleteProperty(document, 'createElement');
  }
  return () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.has(sheet));
  };
}
