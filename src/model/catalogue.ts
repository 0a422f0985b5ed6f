// What vendors list for their models, from the data that @pydantic/genai-prices is published with. Nothing is fetched.

import { calcPrice, type MatchLogic, type PriceCalculation } from '@pydantic/genai-prices';

/** The catalogue's name for the vendor behind each type of provider. What people serve themselves has none. */
const VENDORS = new Map(
  Object.entries({
    anthropic: 'anthropic',
    vertex: 'anthropic',
    bedrock: 'aws',
    openai: 'openai',
    azure: 'azure',
    google: 'google',
    deepseek: 'deepseek',
    mistral: 'mistral',
    xai: 'x-ai',
    groq: 'groq',
    openrouter: 'openrouter',
  }),
);

/** What follows a model's name in the name of one of its snapshots. */
const SNAPSHOT = /([-@]\d{8}|-\d{4}-\d\d-\d\d|-latest)?(-v1:0)?$/;

export function listedLimits(type: string, name: string): { window?: number } {
  return { window: listing(VENDORS.get(type), name)?.model.context_window };
}

function listing(vendor: string | undefined, name: string): PriceCalculation | undefined {
  const found = vendor && calcPrice({}, name, { providerId: vendor });
  return found && spellsOut(found.model.match, name.toLowerCase()) ? found : undefined;
}

/** The catalogue takes any name that begins like a model's for that model, and so a new "-pro" for the plain one. */
function spellsOut(match: MatchLogic, name: string): boolean {
  if ('or' in match) return match.or.some((part) => spellsOut(part, name));
  if ('and' in match) return match.and.some((part) => spellsOut(part, name));
  if ('regex' in match) return new RegExp(match.regex).exec(name)?.[0] === name;
  const names = [name, name.replace(SNAPSHOT, ''), name.replace(/-v1:0$/, '')];
  return Object.values(match).some((text) => names.includes(text.toLowerCase()));
}
