import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';

const ROOT = resolve(import.meta.dirname, '../..');
const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(ROOT, join(entry.parentPath, entry.name)));

const pages = new Map(
  [...readdirSync(ROOT), ...['docs', 'deploy', 'examples'].flatMap(filesIn)]
    .filter((file) => file.endsWith('.md'))
    .map((file) => [file, new MarkdownIt().parse(read(file), {})]),
);

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(tokens) {
  const slugs = tokens
    .filter((_, index) => tokens[index - 1]?.type === 'heading_open')
    .map(({ children }) => children.map(({ content }) => content).join(''))
    .map((text) => text.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, ''))
    .map((text) => text.replaceAll(' ', '-'));
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

/** A page's links and images, less those to other sites, as paths from the root. */
function linksOf(page) {
  return pages
    .get(page)
    .flatMap(({ children }) => children ?? [])
    .map((token) => token.attrGet('href') ?? token.attrGet('src'))
    .filter((link) => link && !URL.canParse(link))
    .map((link) => (link.startsWith('#') ? page + link : join(dirname(page), link)));
}

function resolves(link) {
  const [file, anchor] = link.split('#');
  if (anchor && pages.has(file)) return anchorsOf(pages.get(file)).includes(anchor);
  return existsSync(join(ROOT, file));
}

function expectAllToResolve(links) {
  expect(links).not.toEqual([]);
  expect(links.filter(({ link }) => !resolves(link)).map(({ from, link }) => `${from}: ${link}`)).toEqual([]);
}

test('every link in the docs leads to a file, and to a heading if it names one', () => {
  expectAllToResolve([...pages.keys()].flatMap((from) => linksOf(from).map((link) => ({ from, link }))));
});

test('every page that the code names exists', () => {
  const files = ['src', 'console', 'scripts', 'deploy', 'examples'].flatMap(filesIn);
  expectAllToResolve(
    files.flatMap((from) =>
      [...read(from).matchAll(/(?<![\w/])docs\/[\w/-]+\.md(#[\w-]+)?/g)].map(([link]) => ({ from, link })),
    ),
  );
});

test('every file of the source that the docs name exists', () => {
  expectAllToResolve(
    [...pages.keys()].flatMap((from) =>
      [...read(from).matchAll(/`(src\/[\w/-]+\.ts)`/g)].map(([, link]) => ({ from, link })),
    ),
  );
});

test("the manual's contents list every page", () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md')];
  expect([...pages.keys()].filter((page) => page.startsWith('docs/') && !listed.includes(page))).toEqual([]);
});
