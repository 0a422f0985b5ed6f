// What a script is given for a call's result. Cuttle's runner is told that a script is reading, and answers to suit. All others
// write for a model, so their text is made plain here, or refused if it is not whole. This goes by the log alone, as a replay must.

import { REST_WAS_CUT } from '../../proxies/web/page.js';
import type { ResultEvent } from '../../session/events.js';
import { splitToolName } from '../../wire/hands.js';
import { SANDBOX_TOOLS } from '../../wire/tools.js';

type Given = { value: string } | { error: string };

/** Where the SDK's worker cuts. It refuses a long file by itself. */
const SDK = { characters: 30_000, paths: 200, grepCut: /^\[output truncated at \d+ bytes\]$/m };
const LEFT_OUT = /^\[Content of type (\S+) was left out\.\]$/m;

export function givenFor(name: string, result: ResultEvent, text: string): Given {
  const { tool } = splitToolName(name);
  if (result.is_error) return { error: text };
  if (result.type === 'user.tool_result') return fromSdkWorker(tool, text);
  if (result.type === 'user.custom_tool_result') return plain(text);
  if (result.type === 'agent.tool_result') {
    if (tool === 'web_fetch') return fromPage(text);
    if (SANDBOX_TOOLS.some((each) => each === tool)) return { value: text };
  }
  const [, type] = LEFT_OUT.exec(text) ?? [];
  if (!type) return plain(text);
  return {
    error: `The call ran, but a script cannot be given its content of type ${type}. Call the tool yourself for the rest.`,
  };
}

function plain(text: string): Given {
  return { value: text === '(no output)' ? '' : text };
}

function fromPage(text: string): Given {
  if (!text.endsWith(REST_WAS_CUT)) return { value: text.replace(/^From \S+\n\n/, '') };
  return {
    error:
      'The page is longer than web_fetch may give. Download it in a command, or fetch it yourself to see its start.',
  };
}

function fromSdkWorker(tool: string, text: string): Given {
  const refused = (limit: string, advice: string): Given => ({
    error: `The call ran, but this hand's worker gives ${limit}, so the result may not be whole. ${advice}`,
  });
  const inParts = 'Have a command write it to a file, and read that in parts with view_range.';
  if (tool === 'bash' && text.length > SDK.characters)
    return refused(`at most ${SDK.characters} characters of output`, inParts);
  if (tool !== 'glob' && tool !== 'grep') return plain(text);
  if (tool === 'glob' ? text.split('\n').length >= SDK.paths : SDK.grepCut.test(text))
    return refused(
      tool === 'glob' ? `at most ${SDK.paths} paths` : 'only the first matches',
      'Narrow the search, or do it in a command.',
    );
  return { value: text === 'no matches' ? '' : text.replace(/\n$/, '') };
}
