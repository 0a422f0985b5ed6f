// Claude Code's transcript is in the log, once. Messages, responses and results are the events that
// every harness leaves. Only what Claude Code adds to them, such as its reminders, is in records of its own.

import { randomUUID } from 'node:crypto';
import type { SessionStore, SessionStoreEntry } from '@anthropic-ai/claude-agent-sdk';
import * as z from 'zod';
import type { Message } from '../../model/model.js';
import { type LoggedEvent, latestCompaction } from '../../session/events.js';
import { textContent } from '../../wire/content.js';
import type { Context } from '../context/context.js';
import { toGroups } from '../context/groups.js';
import { toRequest } from '../context/messages.js';
import type { HarnessSession } from '../harness.js';

/**
 * Claude Code starts on a prompt, after a reply. All that the model is to answer is in the transcript
 * already, so it is given this as both, and the gateway takes it out again.
 */
export const CUE = '[cue 5f0c7d1e-8a43-4b69-9d27-c31e6b0a74f8]';

/** Each process has a home of its own, so all their transcripts have one id, which can be given before there is a session. */
export const TRANSCRIPT_ID = '0b6f3c52-7d19-4e8a-a4c1-92e5d8f07b36';

const additions = z.object({
  claude_code: z.object({
    /** The id of the response that they follow, or of the summary. Null at the very start. */
    after: z.string().nullable(),
    entries: z.array(z.looseObject({ type: z.string() })),
  }),
});

const said = z.object({
  id: z.string().optional(),
  content: z.union([z.string().transform(textContent), z.array(z.looseObject({ type: z.string() }))]),
});

export class ClaudeCodeTranscript {
  private readonly entries: SessionStoreEntry[] = [];
  private readonly given = new Set<string | undefined>();
  private after: string | null = null;

  constructor(
    private readonly session: HarnessSession,
    events: readonly LoggedEvent[],
    context: Context,
  ) {
    const added = events.flatMap((event) =>
      event.type === 'harness.state' ? (additions.safeParse(event.data).data?.claude_code ?? []) : [],
    );
    const byPosition = new Map(events.map((event) => [event.position, event]));
    // With their thinking, since the gateway is what knows how much of it is still valid.
    const replies = new Map(toGroups(events).map(({ reply }) => [reply?.position, reply?.blocks]));
    const compaction = latestCompaction(events);

    for (const group of context.groups) {
      const logged = group.reply && byPosition.get(group.reply.position);
      this.after = (logged ?? compaction)?.id ?? null;
      if (logged?.type === 'model.response' && logged.position > context.rewrittenAt) {
        // Claude Code goes by the last usage to know how full the window is.
        const { model, usage } = logged.response;
        this.add(reply(logged.id, replies.get(logged.position) ?? [], { model, usage }));
      } else if (logged) {
        this.add(reply(logged.id, group.reply?.blocks ?? []));
      }
      const told = { ...group, reply: undefined, system: [], mark: undefined };
      for (const message of toRequest({ ...context, groups: [told] }).messages)
        this.add({ type: 'user', message });
      for (const entry of added.flatMap(({ after, entries }) => (after === this.after ? entries : []))) {
        if (isCue(entry)) this.add(reply(randomUUID(), CUE));
        this.add(entry);
      }
    }
    this.add(reply(randomUUID(), CUE));
  }

  get text(): string {
    return this.entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');
  }

  /** The SDK would put what `load` gives on the server's disk, so the transcript goes to the process another way. */
  get store(): SessionStore {
    return { load: async () => null, append: (_, entries) => this.keep(entries) };
  }

  private add(entry: SessionStoreEntry): void {
    const uuid = randomUUID();
    const parentUuid = this.entries.at(-1)?.uuid ?? null;
    this.given.add(uuid);
    this.entries.push({
      timestamp: new Date().toISOString(),
      ...entry,
      uuid,
      parentUuid,
      sessionId: TRANSCRIPT_ID,
    });
  }

  /** This lags behind the log. What a crash loses here, Claude Code says again. */
  private async keep(written: SessionStoreEntry[]): Promise<void> {
    const batches = new Map<string | null, SessionStoreEntry[]>();
    for (const entry of written.filter(({ uuid }) => !this.given.has(uuid))) {
      if (entry.type === 'assistant') this.after = said.safeParse(entry.message).data?.id ?? this.after;
      else if (isAddition(entry)) batches.set(this.after, [...(batches.get(this.after) ?? []), entry]);
    }
    for (const [after, entries] of batches) {
      const data = { claude_code: { after, entries } };
      await this.session.emitEvent({ type: 'harness.state', data }, { key: `added ${entries[0]?.uuid}` });
    }
  }
}

function reply(id: string, content: Message['content'], more = {}): SessionStoreEntry {
  const blocks = typeof content === 'string' ? textContent(content) : content;
  const message = { type: 'message', role: 'assistant', id, content: blocks, ...more };
  return { type: 'assistant', message };
}

function blocksIn(entry: SessionStoreEntry): { type: string; text?: unknown }[] {
  return said.safeParse(entry.message).data?.content ?? [];
}

function isCue(entry: SessionStoreEntry): boolean {
  return blocksIn(entry).some(({ text }) => text === CUE);
}

function isAddition(entry: SessionStoreEntry): boolean {
  if (entry.type !== 'user') return entry.type === 'attachment';
  return !entry.isCompactSummary && blocksIn(entry).every(({ type }) => type === 'text');
}
