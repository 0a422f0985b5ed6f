// A process that refreshes one credential in a PostgreSQL database.

import { Cipher } from '../../src/base/cipher.js';
import { Audit } from '../../src/catalog/audit.js';
import { Secrets } from '../../src/catalog/vaults/secrets.js';
import { Outbound } from '../../src/net/outbound.js';
import { OAuth } from '../../src/proxies/mcp/oauth.js';
import { openPostgres } from '../../src/store/postgres.js';

const { url, key, workspaceId, credential } = JSON.parse(process.argv[2]);
const database = await openPostgres(url);
const secrets = new Secrets(database, new Cipher(key));
const outbound = new Outbound(process.env.CUTTLE_ALLOW_PRIVATE_HOSTS.split(','));

// The parent hears of each write, and so can tell when this process has asked for the lease.
const write = database.write.bind(database);
database.write = (work) => write(work).finally(() => process.send('wrote'));

const oauth = new OAuth({ database, secrets, outbound, audit: new Audit(database) });
const { status } = await oauth.refresh({ workspaceId, via: 'mcp' }, credential, 'access-0');
const { value } = await secrets.get({ workspaceId, id: credential.id });
console.log(status, value);
await database.close();
process.disconnect();
