import type Anthropic from '@anthropic-ai/sdk';
import type { LoggedEvent } from '../../session/events.js';
import type { Page } from '../../wire/paging.js';
import type { FollowedItem } from '../client/follow.js';

const TYPES = ['user.message', 'user.interrupt', 'user.tool_confirmation', 'user.define_outcome'];

/** Who sent a session's input. Its events do not say, so this reads the log, from its end and only as far as it must. */
export class Senders {
  private readonly names = new Map<string, string | undefined>();

  constructor(
    private readonly client: Anthropic,
    private readonly sessionId: string,
  ) {}

  /** Nothing for any other event, nor for input that still waits. */
  async of(item: FollowedItem): Promise<string | undefined> {
    if (!('processed_at' in item && item.processed_at && TYPES.includes(item.type))) return undefined;
    let page: string | null = '';
    while (page !== null && !this.names.has(item.id)) {
      const query: object = { types: TYPES, order: 'desc', limit: 20, page };
      const { data, next_page } = await this.client.get<Page<LoggedEvent>>(
        `/v1/sessions/${this.sessionId}/log`,
        { query },
      );
      for (const { id, actor } of data) this.names.set(id, actor?.name);
      page = next_page;
    }
    return this.names.get(item.id);
  }
}
