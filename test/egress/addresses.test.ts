// Pure functions. Nothing here is ever connected to.

import { expect, test } from 'vitest';
import { isPublicAddress, permittedAddresses } from '../../src/net/addresses.js';

test.each(
  Object.entries({
    unspecified: '0.0.0.0 0.1.2.3 ::',
    loopback: '127.0.0.1 127.255.255.254 ::1',
    private: '10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fc00::1 fd00:ec2::254 fec0::1',
    'link-local': '169.254.169.254 fe80::1 fe80::1%eth0',
    'carrier-grade NAT': '100.64.0.1 100.100.100.200',
    reserved: '192.0.0.192 192.0.2.1 198.18.0.1 240.0.0.1 2001:db8::1 100::1',
    'multicast and broadcast': '224.0.0.1 255.255.255.255 ff02::1',
    'IPv4 in IPv6':
      '::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::8.8.8.8 ::7f00:1 64:ff9b::a00:1 2002:7f00:1:: 2001::1',
    'oddly written': '2130706433 0x7f.1 0177.0.0.1',
    malformed: 'example.com 1.2.3.4.5 [::1]',
  }),
)('%s addresses are not public', (_, addresses) => {
  expect(addresses.split(' ').filter(isPublicAddress)).toEqual([]);
});

test.each(['8.8.8.8', '172.15.255.255', '172.32.0.1', '100.128.0.1', '2606:4700::1111', '::ffff:8.8.8.8'])(
  '%s is public',
  (address) => expect(isPublicAddress(address)).toBe(true),
);

test.each([
  { list: [], permitted: ['8.8.8.8'] },
  { list: ['db.internal'], permitted: ['10.0.0.1', 'fd00::1', '8.8.8.8'] },
  { list: ['db.internal:443'], permitted: ['10.0.0.1', 'fd00::1', '8.8.8.8'] },
  { list: ['db.internal:80', 'internal', '10.0.0.1:80', '10.0.0.10'], permitted: ['8.8.8.8'] },
  { list: ['10.0.0.1'], permitted: ['10.0.0.1', '8.8.8.8'] },
  { list: ['fd00::1'], permitted: ['fd00::1', '8.8.8.8'] },
  { list: ['[fd00::1]:443'], permitted: ['fd00::1', '8.8.8.8'] },
])('with $list listed, db.internal:443 may be reached at $permitted', ({ list, permitted }) => {
  expect(permittedAddresses(list, 'db.internal', 443, ['10.0.0.1', 'fd00::1', '8.8.8.8'])).toEqual(permitted);
});
