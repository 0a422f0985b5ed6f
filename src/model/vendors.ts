// The vendors that need no config: the id `openai/NAME` goes to OpenAI, with the key in OpenAI's usual variable.

export const VENDOR_NAMES = [
  'anthropic',
  'openai',
  'azure',
  'google',
  'deepseek',
  'mistral',
  'xai',
  'groq',
  'openrouter',
  'ollama',
  'vllm',
  'llama.cpp',
] as const;

export type VendorName = (typeof VENDOR_NAMES)[number];

interface Vendor {
  /** Azure has none: each customer has an address of their own. */
  baseUrl?: string;
  /** The variables that its own tools read a key from, the usual one first. A server of one's own needs no key. */
  keyVariables: string[];
  /** The variable with which its own tools are pointed elsewhere. Its key then belongs to that address. */
  urlVariable?: string;
}

export const ANTHROPIC_URL = 'https://api.anthropic.com';

export const VENDORS: Record<VendorName, Vendor> = {
  // ANTHROPIC_BASE_URL is how clients are pointed at Cuttle itself.
  anthropic: { baseUrl: ANTHROPIC_URL, keyVariables: ['ANTHROPIC_API_KEY'] },
  openai: {
    baseUrl: 'https://api.openai.com/v1',
    keyVariables: ['OPENAI_API_KEY'],
    urlVariable: 'OPENAI_BASE_URL',
  },
  azure: { keyVariables: ['AZURE_OPENAI_API_KEY', 'AZURE_API_KEY'], urlVariable: 'AZURE_OPENAI_ENDPOINT' },
  google: {
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
    keyVariables: ['GEMINI_API_KEY', 'GOOGLE_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'],
    urlVariable: 'GOOGLE_GEMINI_BASE_URL',
  },
  deepseek: { baseUrl: 'https://api.deepseek.com', keyVariables: ['DEEPSEEK_API_KEY'] },
  mistral: { baseUrl: 'https://api.mistral.ai/v1', keyVariables: ['MISTRAL_API_KEY'] },
  xai: { baseUrl: 'https://api.x.ai/v1', keyVariables: ['XAI_API_KEY'] },
  groq: {
    baseUrl: 'https://api.groq.com/openai/v1',
    keyVariables: ['GROQ_API_KEY'],
    urlVariable: 'GROQ_BASE_URL',
  },
  openrouter: { baseUrl: 'https://openrouter.ai/api/v1', keyVariables: ['OPENROUTER_API_KEY'] },
  ollama: { baseUrl: 'http://127.0.0.1:11434/v1', keyVariables: [], urlVariable: 'OLLAMA_HOST' },
  vllm: { baseUrl: 'http://127.0.0.1:8000/v1', keyVariables: [] },
  'llama.cpp': { baseUrl: 'http://127.0.0.1:8080/v1', keyVariables: [] },
};

/** The vendor that a model's name begins with, and what that vendor calls the model. */
export function splitVendor(name: string): { vendor: VendorName; name: string } | undefined {
  const vendor = VENDOR_NAMES.find((each) => name.startsWith(`${each}/`));
  return vendor && { vendor, name: name.slice(vendor.length + 1) };
}

export function isAtVendor(vendor: VendorName, url: string): boolean {
  const { baseUrl } = VENDORS[vendor];
  return baseUrl !== undefined && new URL(url).origin === new URL(baseUrl).origin;
}

/** A base URL from what the vendor's own variable holds. Most give only the host, and Ollama's may lack the scheme and the port. */
export function baseUrlFrom(vendor: VendorName, value: string): string {
  const usual = new URL(VENDORS[vendor].baseUrl ?? 'https://azure.com');
  const isBare = !value.includes('://');
  const url = new URL(isBare ? `${usual.protocol}//${value.replace(/^:/, '127.0.0.1:')}` : value);
  if (isBare && !/:\d+(\/|$)/.test(value)) url.port = usual.port;
  const path = url.pathname.replace(/\/+$/, '');
  // OpenAI's variable has the whole path.
  const isWhole = vendor === 'openai' || vendor === 'azure' || path.endsWith(usual.pathname);
  url.pathname = isWhole ? path : path + usual.pathname;
  return url.href;
}
