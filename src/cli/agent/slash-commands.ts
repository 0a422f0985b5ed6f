// The lines that `chat` acts on itself, and does not send to the agent.

import { EXIT, Failure } from '../exit.js';

const COMMANDS = {
  help: 'List the commands and the keys',
  diff: 'Show what the agent has changed',
  cost: 'Show what the session has cost',
  budget: 'Change the budget, in dollars, as in /budget 5',
  undo: 'Take back the last turn, and what it did to files',
  exit: 'Leave',
};

const KEYS = {
  Enter: 'Send the message, even while the agent works',
  'Ctrl-J': 'Begin a new line, as do Alt-Enter, and \\ before Enter',
  '↑ ↓': 'Bring back an earlier message',
  Esc: 'Interrupt the agent',
  'Ctrl-C': 'Clear the line, or else interrupt the agent',
  'Ctrl-D': 'Leave',
};

const HOW_TO_SEND = 'To send a message that begins with /word, put a space before it.';

export type ChatLine = { type: 'message'; text: string } | { type: keyof typeof COMMANDS; argument: string };

/** A path such as /etc/hosts or /notes.md cannot be a command, and so is a message. */
export function parseChatLine(line: string): ChatLine {
  const [, word, argument = ''] = /^\/([\w?-]*)(?:\s+(.*))?$/s.exec(line.trimEnd()) ?? [];
  if (word === undefined) return { type: 'message', text: line.replace(/^ \//, '/') };
  const type = word === 'quit' ? 'exit' : word;
  if (!isCommand(type))
    throw new Failure(
      `There is no command /${word}, and nothing was sent. /help lists them.\n${HOW_TO_SEND}`,
      EXIT.usage,
    );
  if (argument !== '' && type !== 'budget')
    throw new Failure(`/${word} takes nothing after it.\n${HOW_TO_SEND}`, EXIT.usage);
  return { type, argument };
}

export function chatHelp(): string {
  const commands = Object.entries(COMMANDS).map(([name, meaning]) => `${`/${name}`.padEnd(9)}${meaning}`);
  const keys = Object.entries(KEYS).map(([key, meaning]) => `${key.padEnd(9)}${meaning}`);
  return [...commands, '', ...keys, '', HOW_TO_SEND].join('\n');
}

function isCommand(word: string): word is keyof typeof COMMANDS {
  return Object.hasOwn(COMMANDS, word);
}
