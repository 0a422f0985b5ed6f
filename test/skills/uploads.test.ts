// Skills as people really make them, and those that must be refused.

import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { parts, skillMd, unpacked, zipOf } from '../support/skills.js';
import { rowCounts } from '../transfer/archives.js';

const cuttle = useDeployment();
const MB = 2 ** 20;
const CLEAN = skillMd();
const SCRIPT = '#!/bin/sh\necho hello\n';
const zipped = async (files, options?) => ({ 'skill.zip': await zipOf(files, options) });
const front = (lines: string) => `---\n${lines}\n---\nBody.\n`;

async function uploaded(files) {
  const { skills } = cuttle.beta;
  const { id: skill_id, latest_version_id } = await skills.create(parts(files));
  const { name, description } = await skills.versions.retrieve('latest', { skill_id });
  return {
    name,
    description,
    files: await unpacked(skills.versions.download(latest_version_id, { skill_id })),
  };
}

async function expectNothingStored(files, status: number, text: string | RegExp) {
  const counts = () => rowCounts(cuttle, 'skills skill_versions contents');
  const before = counts();
  await expectRefusal(cuttle.beta.skills.create(parts(files)), status, text);
  expect(counts()).toEqual(before);
}

test.for(
  Object.entries({
    'a byte-order mark': `\ufeff${CLEAN}`,
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    'lone CRs': CLEAN.replaceAll('\n', '\r'),
    'blank lines first, and spaces after the dashes': `\n \n${CLEAN.replaceAll('---', '--- ')}`,
    'no body and no last newline': CLEAN.slice(0, CLEAN.lastIndexOf('---') + 3),
    'a folded description': front('name: notes\ndescription: >\n  Takes\n  notes.').replaceAll('\n', '\r\n'),
    'quotes, comments and other fields': front(
      '# Mine\nname: "notes"\ndescription: \'Takes notes.\'\nmetadata:\n  version: 1.0',
    ),
    'no name but that of its folder': front('description: Takes notes.'),
    'a rule in its body': `${CLEAN}\n---\nname: other\n---\n`,
  }),
)('a SKILL.md with %s reads like a clean one', async ([, text]) => {
  expect(await uploaded({ 'notes/SKILL.md': text })).toEqual({
    name: 'notes',
    description: 'Takes notes.',
    files: { 'SKILL.md': text },
  });
});

test.for([
  ['description: Use when: tagging', 'Use when: tagging'],
  ['description: Use when:\n  - tagging\n  - asked\nlicense: MIT', 'Use when: - tagging - asked'],
  ['description:\n  Use when: tagging', 'Use when: tagging'],
  ['description: Takes notes,\nand keeps them.', 'Takes notes, and keeps them.'],
  ['description: Posts in #general # for now', 'Posts in #general'],
  ['description: Takes notes. # for now', 'Takes notes.'],
  ['description: "Posts in #general"', 'Posts in #general'],
  ['description: [Beta] Takes notes.', '[Beta] Takes notes.'],
  ['description: `git tag` and *more*', '`git tag` and *more*'],
  ['description: "Ship it" means: tag', '"Ship it" means: tag'],
  ["description: 'Takes the user's notes.'", "Takes the user's notes."],
  ['description: "Reads C:\\Users"', 'Reads C:\\Users'],
  ['description: >\n\tTakes\n\tnotes.', 'Takes notes.'],
  ['Description:Takes notes.', 'Takes notes.'],
  ['description: |\n  One.\n  Two.\nargument-hint: [file] [line]', 'One.\nTwo.'],
])('front matter is read as it is meant: %j', async ([lines, description]) => {
  const files = { 'other/SKILL.md': front(`name: notes\n${lines}`) };
  expect(await uploaded(files)).toMatchObject({ name: 'notes', description });
});

const LAYOUTS = {
  'one folder': { 'notes/SKILL.md': CLEAN, 'notes/bin/run': SCRIPT },
  'no wrapper folder': { 'SKILL.md': CLEAN, 'bin/run': SCRIPT },
  'several wrapper folders': { './skills/My Notes/Skill.md': CLEAN, './skills/My Notes/bin/run': SCRIPT },
  backslashes: { 'notes\\SKILL.md': CLEAN, 'notes\\bin\\run': SCRIPT },
  'the litter of macOS and Windows': {
    '.DS_Store': 'x',
    '__MACOSX/notes/._SKILL.md': 'x',
    'notes/SKILL.md': CLEAN,
    'notes/bin/.DS_Store': 'x',
    'notes/bin/._run': 'x',
    'notes/Thumbs.db': 'x',
    'notes/bin/run': SCRIPT,
  },
};

test.for(Object.entries(LAYOUTS))('parts or a zip with %s give the same files', async ([, files]) => {
  for (const sent of [files, await zipped(files)])
    expect((await uploaded(sent)).files).toEqual({ 'SKILL.md': CLEAN, 'bin/run*': SCRIPT });
});

test.for([
  ['No front matter.', 'between two lines of "---"'],
  [front('name: notes'), 'In SKILL.md: description: Required'],
  [front('name: notes\ndescription:'), 'description: Must not be empty'],
  [front('name: notes\ndescription: One.\ndescription: Two.'), 'description: It is given twice'],
  [skillMd('My Notes'), 'name: Must have only lowercase'],
  [skillMd('claude-notes'), 'name: Must not contain'],
  [skillMd('n'.repeat(65)), 'name: Must be at most 64'],
  [skillMd('notes', 'd'.repeat(1025)), 'description: Must be at most 1,024'],
  [skillMd('notes', 'Ends </skill> early'), 'description: Must have no XML tags'],
  [Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), 'Save it as UTF-8'],
])('a bad SKILL.md is refused with its cause: %#', ([text, cause]) =>
  expectNothingStored({ 'notes/SKILL.md': text }, 400, cause),
);

test.for([
  ['notes/../../x', 'leads out'],
  ['notes\\..\\..\\x', 'leads out'],
  ['/notes/x', 'leads out'],
  ['C:\\notes\\x', 'leads out'],
  ['other/SKILL.md', 'is outside "notes/"'],
  ['notes/./SKILL.md', 'Two files'],
  ['notes/SKILL.md/x', 'Two files'],
  [`notes/${'é'.repeat(128)}`, 'too long'],
])('a file named %s is refused, as a part and in a zip', async ([name, cause]) => {
  const files = { 'notes/SKILL.md': CLEAN, [name]: 'x' };
  for (const sent of [files, await zipped(files)]) await expectNothingStored(sent, 400, cause);
});

test('a link, a missing SKILL.md, and a zip that is locked or cut short are refused', async () => {
  const files = { 'SKILL.md': CLEAN, other: 'SKILL.md' };
  await expectNothingStored(await zipped(files, { other: { unixMode: 0o120777 } }), 400, '"other" is a link');
  await expectNothingStored({ 'notes/README.md': CLEAN }, 400, 'needs a SKILL.md');
  await expectNothingStored(await zipped(files, { other: { password: 'secret' } }), 400, /encrypted/);
  await expectNothingStored({ 'cut.zip': (await zipOf(files)).subarray(0, 100) }, 400, 'zip cannot be read');
});

test('a zip that expands past the limit is refused, also when it understates its size', async () => {
  const zip = await zipOf({ 'SKILL.md': CLEAN, zeros: Buffer.alloc(31 * MB) });
  await expectNothingStored({ 'big.zip': zip }, 413, 'at most 30 MB');
  zip.writeUInt32LE(10, zip.lastIndexOf('PK\x03\x04') + 22);
  zip.writeUInt32LE(10, zip.lastIndexOf('PK\x01\x02') + 24);
  await expectNothingStored({ 'big.zip': zip }, 400, 'too many bytes');
});

test('a zip whose file is altered, misplaced or overlaps another is refused', async () => {
  const zip = await zipOf({ 'SKILL.md': CLEAN, data: 'sound' }, { data: { level: 0 } });
  const listing = zip.lastIndexOf('PK\x01\x02');
  for (const [at, value, cause] of [
    [zip.indexOf('sound'), 0, 'does not match its checksum'],
    [listing + 42, 1, 'zip cannot be read'],
    [listing + 20, zip.length - 1, 'zip cannot be read'],
  ]) {
    const altered = Buffer.from(zip);
    altered.writeUInt32LE(value, at);
    await expectNothingStored({ 'skill.zip': altered }, 400, cause);
  }
});

test('a name in UTF-8 is read as that, though macOS does not mark it', async () => {
  const files = { 'SKILL.md': CLEAN, 'é/日本': 'x' };
  const zip = await zipOf(files);
  zip.writeUInt16LE(0, zip.lastIndexOf('PK\x01\x02') + 8);
  expect((await uploaded({ 'skill.zip': zip })).files).toEqual(files);
});

test('a download can be uploaded again, with its empty files, modes and names in any script', async () => {
  const { skills } = cuttle.beta;
  const { id: skill_id } = await skills.create(parts({ 'SKILL.md': CLEAN, empty: '', 'é/日本': SCRIPT }));
  const zip = Buffer.from(await (await skills.versions.download('latest', { skill_id })).arrayBuffer());
  const { files } = await uploaded({ 'skill.zip': zip });
  expect(files).toEqual({ 'SKILL.md': CLEAN, empty: '', 'é/日本*': SCRIPT });
});

test('parts may hold 30 MB and no more', async () => {
  const data = randomBytes(30 * MB - CLEAN.length);
  await expectNothingStored({ 'SKILL.md': CLEAN, data, more: 'x' }, 413, 'at most 30 MB');
  expect(await cuttle.beta.skills.create(parts({ 'SKILL.md': CLEAN, data }))).toMatchObject({
    type: 'skill',
  });
});

test('a version that is refused for its name leaves nothing behind', async () => {
  const { id } = await cuttle.beta.skills.create(parts({ 'SKILL.md': CLEAN }));
  const before = rowCounts(cuttle, 'skill_versions contents');
  await expectRefusal(
    cuttle.beta.skills.versions.create(id, parts({ 'SKILL.md': skillMd('other') })),
    400,
    'name',
  );
  expect(rowCounts(cuttle, 'skill_versions contents')).toEqual(before);
});

test('a connection serves its next request after an upload that was refused halfway', async () => {
  const part = (name: string, size: number) =>
    `--b\r\ncontent-disposition: form-data; name="${name}"; filename="a"\r\n\r\n${'x'.repeat(size)}\r\n`;
  const body = `${part('stray', 1)}${part('files[]', 2 * MB)}--b--\r\n`;
  const head = `/v1/skills HTTP/1.1\r\nhost: localhost\r\nx-api-key: ${cuttle.key}\r\n`;
  const socket = connect(Number(new URL(cuttle.url).port), '127.0.0.1');
  socket.write(
    `POST ${head}content-type: multipart/form-data; boundary=b\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
  );
  socket.write(`GET ${head}connection: close\r\n\r\n`);
  expect((await readText(socket)).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 400', 'HTTP/1.1 200']);
});
