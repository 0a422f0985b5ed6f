import ipaddr from 'ipaddr.js';

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');

/** Whether an IP address is on the internet at large. One that wraps an IPv4 address is judged as that, or refused. */
export function isPublicAddress(text: string): boolean {
  // The library reads the obsolete `::1.2.3.4` as if it were `::ffff:1.2.3.4`, which a socket does not.
  if (!ipaddr.isValid(text) || /^::\d+\./.test(text)) return false;
  const address = ipaddr.process(text);
  return address.range() === 'unicast' && (address instanceof ipaddr.IPv4 || address.match(GLOBAL_IPV6));
}

/** Whether the operator's list, of `host` and `host:port` entries, has this name or address. */
export function isListed(list: readonly string[], host: string, port: number): boolean {
  const written = host.includes(':') ? `[${host}]` : host;
  return list.some((entry) => entry === host || entry === written || entry === `${written}:${port}`);
}

/** Those of a host's addresses that may be connected to. */
export function permittedAddresses(
  list: readonly string[],
  host: string,
  port: number,
  addresses: string[],
): string[] {
  return addresses.filter(
    (address) => isListed(list, host, port) || isListed(list, address, port) || isPublicAddress(address),
  );
}
