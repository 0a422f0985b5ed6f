// The variables that users give to sandboxes: plain ones in an environment, and secret ones in a vault.

import * as z from 'zod';

export type Variables = Record<string, string>;

const MAX_VARIABLES = 100;
const MAX_KILOBYTES = 64;

/** What makes a sandbox and its proxy work. */
const RESERVED =
  /^(PATH|HOME|USER|SHELL|IFS|E?UID|PPID|PWD|BASH.*|SHELLOPTS|(HTTPS?|NO|ALL)_PROXY|NODE_OPTIONS)$/i;

export const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w{0,254}$/, {
    error: 'Must be letters, digits and underscores, at most 255, and not begin with a digit',
    abort: true,
  })
  .refine((name) => !RESERVED.test(name), 'The sandbox needs this variable for its shell or its proxy');

const FOR_THE_PROXY =
  /^(SSL_CERT_FILE|(CURL|REQUESTS)_CA_BUNDLE|GIT_(SSL_CAINFO|CONFIG_SYSTEM)|PIP_CERT|NODE_EXTRA_CA_CERTS|JAVA_TOOL_OPTIONS|APT_CONFIG|CARGO_HTTP_CAINFO)$/;
const FOR_THE_SHELL =
  /^(_|S?RANDOM|SECONDS|LINENO|EPOCH(SECONDS|REALTIME)|PIPESTATUS|FUNC(NAME|NEST)|DIRSTACK|OLDPWD|HISTCMD|GROUPS|OPTIND|POSIXLY_CORRECT|TMOUT|CALL_MARK)$/;

const plainName = variableName
  .refine((name) => !FOR_THE_PROXY.test(name), 'The sandbox needs this variable for its proxy')
  .refine((name) => !FOR_THE_SHELL.test(name), "The sandbox's shell keeps this name for itself");

const plainValue = z
  .string('Must be text. Put it in quotes')
  .regex(/^[^\0]*$/, 'Must hold no NUL')
  .refine((value) => value.isWellFormed(), 'Must be valid Unicode');

/** The names are checked first and by hand, since a record gives no reason for a bad key. */
export const plainVariables = z
  .unknown()
  .superRefine((given, context) => {
    const names = typeof given === 'object' && !Array.isArray(given) ? Object.keys(given ?? {}) : [];
    if (names.length > MAX_VARIABLES)
      return context.addIssue(`At most ${MAX_VARIABLES} variables are allowed`);
    for (const name of names)
      for (const { message } of plainName.safeParse(name).error?.issues ?? [])
        context.addIssue({ code: 'custom', message, path: [name] });
  })
  .pipe(z.record(z.string(), plainValue, 'Must be names with values, such as {"TZ": "UTC"}'))
  .refine(
    (variables) => bytesIn(variables) <= MAX_KILOBYTES * 1024,
    `Names and values may be at most ${MAX_KILOBYTES} KiB together. Put more in a file`,
  );

function bytesIn(variables: Variables): number {
  return new TextEncoder().encode(Object.entries(variables).flat().join('')).length;
}
