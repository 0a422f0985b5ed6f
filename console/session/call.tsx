import {
  FilePen,
  FileText,
  Globe,
  LoaderCircle,
  type LucideIcon,
  Search,
  SquareTerminal,
  Wrench,
} from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type CallEvent, isNestedCall, scriptCallOf } from '../../src/session/events.js';
import { describeJobCall } from '../../src/wire/job-calls.js';
import { By } from '../audit/authorship.js';
import { duration } from '../format.js';
import { Code, Diff, Json, languageOf, visible } from '../ui/code.js';
import { Badge } from '../ui/labels.js';
import { Content } from './content.js';
import type { CallEntry } from './entries.js';
import { LiveLines } from './live-lines.js';
import { Elapsed } from './preparing.js';

const FOLD_AT = 8;

/** Each built-in tool's icon, and the field that says most about a call. */
const TOOLS = new Map<string, [LucideIcon, string]>([
  ['bash', [SquareTerminal, 'command']],
  ['read', [FileText, 'file_path']],
  ['write', [FilePen, 'file_path']],
  ['edit', [FilePen, 'file_path']],
  ['glob', [Search, 'pattern']],
  ['grep', [Search, 'pattern']],
  ['web_fetch', [Globe, 'url']],
  ['web_search', [Globe, 'query']],
]);

/** Empty for a custom or MCP tool, whatever it is called. */
function builtIn({ type, name }: CallEvent): string {
  return type === 'agent.tool_use' ? (name.split('/').at(-1) ?? '') : '';
}

function field({ input }: CallEvent, name = ''): string | undefined {
  const value = input[name];
  return typeof value === 'string' ? value : undefined;
}

export function nameOf(call: CallEvent): string {
  return call.type === 'agent.mcp_tool_use' ? `${call.mcp_server_name}: ${call.name}` : call.name;
}

export function Call({ entry, isOpenEnded }: { entry: CallEntry; isOpenEnded: boolean }): ReactNode {
  const { event, result, confirmation } = entry;
  const tool = builtIn(event);
  const [Icon, main] = TOOLS.get(tool) ?? [Wrench];
  const [isOpen, setOpen] = useState<boolean>();
  const isDull = ['read', 'glob', 'grep', 'web_fetch', 'web_search'].includes(tool) && !result?.is_error;
  const isShown = isOpen ?? (!isDull || result?.content?.some(({ type }) => type === 'image') === true);
  const jobCall = tool === 'bash' ? describeJobCall(event.input) : undefined;
  const summary = jobCall ?? field(event, main);
  const isSummedUp =
    Object.keys(event.input).length === 1 && summary !== undefined && /^.{0,40}$/.test(summary);
  const isSelfEvident = (tool === 'edit' || tool === 'write') && !result?.is_error;
  const script = scriptCallOf(event)?.script;
  const language = tool === 'read' ? languageOf(summary ?? '') : '';
  return (
    <div className="call">
      <button type="button" aria-expanded={isShown} onClick={() => setOpen(!isShown)}>
        <Icon />
        <strong>{nameOf(event)}</strong>
        <code className="truncate">
          {!(isShown && tool === 'bash' && !jobCall && !isSummedUp) && visible(summary ?? '')}
        </code>
        {isNestedCall(event) && (
          <span className="muted">{script ? `in ${script}` : 'by the harness’s own tool'}</span>
        )}
        <Outcome entry={entry} isOpenEnded={isOpenEnded} />
      </button>
      {confirmation?.actor && (
        <p className="approver muted truncate">
          {confirmation.result === 'allow' ? 'Allowed' : 'Refused'}
          <By actor={confirmation.actor} />
        </p>
      )}
      {isShown && (
        <>
          {!isSummedUp && <Input call={event} foldAt={FOLD_AT} />}
          {!isSelfEvident && (
            <Content
              blocks={result?.content}
              show={(text) => <Code text={text} language={language} foldAt={FOLD_AT} />}
            />
          )}
          {tool === 'bash' && isOpenEnded && entry.started && !result && <LiveLines callId={event.id} />}
          {!result && confirmation?.deny_message && <Code text={confirmation.deny_message} />}
        </>
      )}
    </div>
  );
}

function Outcome({ entry, isOpenEnded }: { entry: CallEntry; isOpenEnded: boolean }): ReactNode {
  const { event, result, confirmation } = entry;
  if (confirmation?.result === 'deny') return <Badge tone="bad">Denied</Badge>;
  if (result?.is_error) return <Badge tone="bad">Failed</Badge>;
  if (result) {
    const began = entry.started ?? confirmation ?? event;
    return (
      <span className="muted">
        {duration(Date.parse(result.processed_at) - Date.parse(began.processed_at))}
      </span>
    );
  }
  if (!isOpenEnded) return null;
  if (event.evaluated_permission === 'ask' && !confirmation) return <Badge tone="warn">Needs approval</Badge>;
  if (event.type === 'agent.custom_tool_use') return <Badge tone="warn">Needs an answer</Badge>;
  return (
    <>
      {entry.started && <Elapsed since={entry.started.processed_at} />}
      <LoaderCircle className="spin" aria-label="Running" />
    </>
  );
}

/** What a call asks for, as its tool would have it read. No field is left out. */
export function Input({ call, foldAt }: { call: CallEvent; foldAt?: number }): ReactNode {
  const [shown, fields] = rendering(call, foldAt) ?? [null, []];
  const rest = Object.entries(call.input).filter(([name]) => !fields.includes(name));
  return (
    <>
      {shown}
      {(rest.length > 0 || !shown) && <Json value={Object.fromEntries(rest)} foldAt={foldAt} />}
    </>
  );
}

function rendering(call: CallEvent, foldAt: number | undefined): [ReactNode, fields: string[]] | undefined {
  const tool = builtIn(call);
  const [command, path, content, before, after] = [
    'command',
    'file_path',
    'content',
    'old_string',
    'new_string',
  ].map((name) => field(call, name));
  // Where a call is shown whole, nothing else names its file.
  const named = foldAt === undefined ? [] : ['file_path'];
  if (tool === 'bash' && command !== undefined)
    return [<Code key={tool} text={command} language="bash" foldAt={foldAt} />, ['command']];
  if (tool === 'write' && content !== undefined)
    return [
      <Code key={tool} text={content} language={languageOf(path ?? '')} foldAt={foldAt} />,
      ['content', ...named],
    ];
  if (tool === 'edit' && before !== undefined && after !== undefined)
    return [<Diff key={tool} before={before} after={after} />, ['old_string', 'new_string', ...named]];
  return undefined;
}
