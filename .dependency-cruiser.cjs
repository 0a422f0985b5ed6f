/** A folder of src/ imports only from itself and from those before it. docs/architecture.md says what each holds. */
const LAYERS =
  `base runner wire confinement model config store net session harness catalog hands proxies runtime services
  api cluster server worker testing cli`.split(/\s+/);

const within = (folders) => `^src/(${folders.join('|')})/`;

const layerOrder = LAYERS.map((layer, index) => ({
  name: 'layer-order',
  comment: `${layer}/ may import only from the folders before it.`,
  severity: 'error',
  from: { path: within([layer]) },
  to: { path: '^src/', pathNot: within(LAYERS.slice(0, index + 1)) },
}));

const MAY_OPEN_SECRETS = [
  within(['catalog/vaults', 'proxies']),
  '^src/catalog/webhooks/sender\\.ts$',
  // The code that joins the parts, which hands the secrets to those above.
  within(['server']),
  // The same for a worker, whose only secrets are those of its own egress proxy.
  '^src/worker/sandboxes\\.ts$',
  // The operator's commands, which check or change the master key.
  '^src/cli/(rotate-master|migrate|doctor/storage)\\.ts$',
];

module.exports = {
  forbidden: [
    ...layerOrder,
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'harness-holds-no-secret',
      comment: 'A harness sees only its session, its hands and its model.',
      severity: 'error',
      from: { path: within(['harness']) },
      to: { path: within(['store', 'net']), reachable: true },
    },
    {
      name: 'few-can-open-a-secret',
      comment:
        'Only the vault catalog, the proxies and the webhook sender can open a secret. To store, copy or erase one, take a SecretWriter.',
      severity: 'error',
      from: { pathNot: MAY_OPEN_SECRETS },
      to: { path: '^src/catalog/vaults/(secrets|master-key)\\.ts$' },
    },
    {
      name: 'few-hold-a-cipher',
      comment:
        'Besides those that open secrets, only receipts have a cipher. Its key is not the one of the secrets.',
      severity: 'error',
      from: { pathNot: [...MAY_OPEN_SECRETS, '^src/store/receipts\\.ts$'] },
      to: { path: '^src/base/cipher\\.ts$' },
    },
    {
      name: 'context-is-shared',
      comment: 'The steps that make a context serve every harness, so they import from none.',
      severity: 'error',
      from: { path: within(['harness/context']) },
      to: { path: '^src/harness/[^/]+/', pathNot: within(['harness/context']) },
    },
    {
      name: 'archives-hold-no-secret',
      comment: 'What makes an archive has no way to read a secret.',
      severity: 'error',
      from: { path: within(['services/transfer']) },
      to: { path: within(['catalog/vaults', 'proxies']) },
    },
    {
      name: 'runner-stands-alone',
      comment: 'The runner is copied into every sandbox, so it carries no server code.',
      severity: 'error',
      from: { path: within(['runner']) },
      to: { path: '^src/', pathNot: within(['runner']) },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
