// The calls that the agent makes. Each change has a name of its own, which it leaves as a line in some file.

import { bash } from '../support/conversation.js';
import type { Dice } from './dice.js';

/** In a sandbox's /tmp, which no checkpoint covers: a line for each run of a command there. */
export const LEDGER = 'ledger';
/** Beside it. A command waits for the host to fill this, so that no sandbox ends with a ledger that nobody holds. */
export const RECEIPT = 'receipt';
export const MEMORY = '/mnt/memory/notes';
/** The one memory that all who have the store change. */
export const NOTES = { path: '/notes.md', content: 'TOP\n' };
const NOTES_FILE = MEMORY + NOTES.path;
const SHARED_FILE = '/workspace/shared.mark';
const DATABASE = '/workspace/accounts.db';
const FOLDERS = ['/workspace', '/mnt/session/outputs', '~'];

/** Says whether the database is sound, and leaves a job that moves money between its rows, which fill 2 MB. */
const BOOKKEEPER = `
import os, sqlite3, time
def connect():
    db = sqlite3.connect("${DATABASE}", isolation_level=None)
    db.execute("pragma synchronous = off")
    return db
try:
    db = connect()
    db.execute("""create table if not exists accounts as with recursive n(id) as (select 1 union select id + 1 from n where id < 500)
                  select 0 as balance, randomblob(4000) as filler from n""")
    found = db.execute("pragma integrity_check").fetchone() + db.execute("select sum(balance) from accounts").fetchone()
    db.close()
except sqlite3.Error as error:
    found = error
print("sound" if found == ("ok", 0) else repr(found), flush=True)
if os.fork() == 0:
    os.close(1); os.close(2)
    db = connect()
    while True:
        db.executescript("""begin; update accounts set balance = balance + 1 where rowid = 1;
                            update accounts set balance = balance - 1 where rowid = 500; commit""")
        time.sleep(0.005)
`;

/**
 * Signs the ledger, leaves a file, and takes a while. It prints its signature, the shell that it found, the state of
 * the database if it is the first to open that in this sandbox, and all the files' lines.
 */
export function command(name: string, dice: Dice, hasMemory: boolean) {
  const wantsDatabase = dice.oneIn(12) ? 'true' : `[ -e ${DATABASE} ]`;
  const steps = [
    `(umask 0; : >> /tmp/${RECEIPT}); until [ -s /tmp/${RECEIPT} ]; do sleep 0.01; done`,
    'read run < /proc/sys/kernel/random/uuid',
    `echo ${name} $run >> /tmp/${LEDGER}`,
    `echo ${name} > ${dice.pick(FOLDERS)}/${name}.mark`,
    `[ -e ${SHARED_FILE} ] || (set -C; echo TOP > ${SHARED_FILE}) 2> /dev/null`,
    ...(hasMemory && dice.oneIn(3) ? [`echo ${name} >> ${NOTES_FILE}`] : []),
    `sleep ${dice.below(200) / 1000}`,
    `echo ${name} $run`,
    'echo "$PWD $LEFT_BY"',
    ...(dice.oneIn(2) ? [`cd ${dice.pick(FOLDERS)}; export LEFT_BY="$PWD ${name}"`] : []),
    `if ${wantsDatabase} && mkdir /tmp/opened 2> /dev/null; then python3 -S -c '${BOOKKEEPER}'; else echo unopened; fi`,
    `find ${FOLDERS.join(' ')} -maxdepth 1 -name '*.mark' -exec cat {} +`,
  ];
  return bash(steps.join('; '));
}

export function edit(name: string, inMemory: boolean) {
  const file_path = inMemory ? NOTES_FILE : SHARED_FILE;
  return { name: 'edit', input: { file_path, old_string: 'TOP', new_string: `TOP\n${name}` } };
}

export function readMemory() {
  return { name: 'read', input: { file_path: NOTES_FILE } };
}

/** Others may well have changed the memory since `reading`. */
export function rewriteMemory(name: string, reading: string) {
  const content = ['TOP', ...namesIn(reading), name, ''].join('\n');
  return { name: 'write', input: { file_path: NOTES_FILE, content } };
}

export function namesIn(text: string): string[] {
  return text.match(/change-\d+/g) ?? [];
}

/** What such a call does, if it runs. A `read` changes nothing, and has no name. */
export function effectsOf({ input }) {
  const { command = '', file_path, old_string = '', new_string, content, run_in_background } = input;
  const name = namesIn(new_string ?? content ?? command).findLast(
    (each) => !namesIn(old_string).includes(each),
  );
  // Codex and pi give each command a shell of its own.
  const isApart = run_in_background || command.startsWith('(cd ');
  return {
    name,
    toFiles: name !== undefined && (command !== '' || file_path === SHARED_FILE),
    toMemory: name !== undefined && (command.includes(NOTES_FILE) || file_path === NOTES_FILE),
    toShell: !isApart && command.includes('export LEFT_BY'),
  };
}

/** What a command printed, if this is the result of one that succeeded. */
export function outputOf({ is_error, content }) {
  if (is_error || !/^change-\d+ /.test(content[0].text)) return undefined;
  // What follows a job's output is about that job and others.
  const [printed] = content[0].text.split('\n[job_');
  const [run, shell, database, ...files] = printed.split('\n');
  const [folder, leftIn = '/workspace', leftBy = 'nobody'] = shell.trim().split(' ');
  return { run, shell: { folder, leftIn, leftBy }, database, files: namesIn(files.join('\n')) };
}

/** The command that a line of a ledger is a run of. */
export function commandOf(run: string) {
  return run.split(' ')[0];
}
