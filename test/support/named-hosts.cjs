// Preloaded into a server, which then finds git.test and objects.test on loopback. Go's programs, such as git-lfs, keep
// every loopback address from a proxy, so they need a name.

const dns = require('node:dns/promises');

const ADDRESSES = { 'git.test': '127.0.0.2', 'objects.test': '127.0.0.3' };
const { lookup } = dns;
dns.lookup = (name, options) => lookup(ADDRESSES[name] ?? name, options);
require('node:module').syncBuiltinESMExports();
