import type { CloudConfig } from '../../wire/environments.js';
import { hostOf, matchesHost } from '../../wire/hosts.js';

interface Lists {
  allowed_domains?: string[];
  blocked_domains?: string[];
}

/** The URL, if it is an http or https one. */
export function webUrl(text: string, base?: URL): URL | undefined {
  const url = URL.parse(text, base?.href);
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** Why a web tool may not show this URL, if the environment's policy or the tool's own lists forbid it. */
export function refusalOf(
  url: URL,
  lists: Lists | undefined,
  networking: CloudConfig['networking'],
): string | undefined {
  const host = hostOf(url);
  // Here a domain covers its subdomains too, and for search it may have a path.
  const listed = (entry: string): boolean => {
    const [, domain = '', path = ''] = /^([^/]*)(.*)$/.exec(entry) ?? [];
    return matchesHost([domain, `*.${domain}`], host) && url.pathname.startsWith(path);
  };
  if (networking.type === 'limited' && !matchesHost(networking.allowed_hosts, host))
    return `${host} is not in the environment's allowed_hosts.`;
  if (lists?.allowed_domains?.some(listed) === false) return `${host} is not in the tool's allowed_domains.`;
  return lists?.blocked_domains?.some(listed) ? `${host} is in the tool's blocked_domains.` : undefined;
}
