import { withDeadline } from '../../base/deadline.js';
import type { Config } from '../../config/config.js';
import { SCRIPTED_MODEL } from '../../model/capabilities.js';
import type { Provider } from '../../model/model.js';
import type { Outbound } from '../../net/outbound.js';
import { firstCharacters } from '../../runner/shorten.js';
import type { SessionHead } from '../../session/session.js';
import { type ResultBlock, textContent } from '../../wire/content.js';
import { networkingOf } from '../../wire/environments.js';
import { messageOf } from '../../wire/errors.js';
import { failure, toolResult } from '../../wire/tool-result.js';
import { builtInConfig } from '../../wire/tools.js';
import type { ProxyResult } from '../tool-proxy.js';
import { refusalOf, webUrl } from './domains.js';
import { brave, type Engine, type Hit, providerSearch, searxng } from './engines.js';

const TIMEOUT_SECONDS = 90;
const MAX_HITS = 10;
const MAX_HIT_CHARACTERS = 4000;

interface Parts {
  config: Config['web_search'];
  apiKey: string | undefined;
  /** The engine's address is the operator's own choice, so it may be private. */
  outbound: Outbound;
  provider: Provider;
}

/** The `web_search` tool, on the engine that the operator chose, or else on the model's provider if that has one. */
export class WebSearch {
  private readonly engine: Engine;

  constructor(private readonly parts: Parts) {
    this.engine = engineOf(parts);
  }

  serves(modelId: string): boolean {
    const { config, provider } = this.parts;
    if (config.engine === undefined) return provider.hasSearch?.(modelId) ?? false;
    return config.engine !== 'none' && !(config.engine === 'model' && modelId === SCRIPTED_MODEL);
  }

  async run(head: SessionHead, { query }: Record<string, unknown>, stop: AbortSignal): Promise<ProxyResult> {
    if (typeof query !== 'string' || query.trim() === '') return failure('web_search: query is required.');
    const { agent, hands } = head.definition;
    const networking = networkingOf(hands[0].recipe.config);
    const { model } = agent;
    const config = builtInConfig(agent.tools, 'web_search');
    const isAllowed = (hit: Hit): boolean => {
      const url = webUrl(hit.url ?? '');
      return url !== undefined && refusalOf(url, config, networking) === undefined;
    };
    try {
      const answer = await withDeadline(TIMEOUT_SECONDS, stop, (signal) =>
        this.engine({ query, config, model, signal }),
      );
      const usage = { model: model.id, usage: answer.usage };
      if ('error' in answer) return { ...failure(`web_search: ${answer.error}`), usage };
      const blocks = answer.hits.filter(isAllowed).slice(0, MAX_HITS).map(toBlock);
      const nothing =
        answer.hits.length > 0 ? 'No results on the domains that this agent may search.' : 'No results.';
      return {
        ...toolResult(blocks.length > 0 ? blocks : textContent(nothing), false),
        usage: { ...usage, searches: 1 },
      };
    } catch (error) {
      stop.throwIfAborted();
      return failure(`web_search: ${messageOf(error)}`);
    }
  }
}

function engineOf({ config: { engine, url }, apiKey = '', outbound, provider }: Parts): Engine {
  if (engine === 'brave') return brave(outbound, apiKey, url);
  return engine === 'searxng' && url ? searxng(outbound, url) : providerSearch(provider);
}

/** A result with no text would not reach the model, so its title stands in. */
function toBlock(hit: Hit): ResultBlock {
  const source = hit.url ?? '';
  const title = firstCharacters(hit.title?.trim() || source, MAX_HIT_CHARACTERS);
  const content = textContent(firstCharacters(hit.text?.trim() || title, MAX_HIT_CHARACTERS));
  return { type: 'search_result', source, title, content, citations: { enabled: false } };
}
