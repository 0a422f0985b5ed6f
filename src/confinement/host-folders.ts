/** Where programs under /usr keep settings, sources and state, any of which may hold a secret. */
export const PRIVATE_IN_USR = ['/usr/etc', '/usr/src', '/usr/local/etc', '/usr/local/src', '/usr/local/var'];
