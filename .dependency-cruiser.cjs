/** A folder of src/ imports only from itself and from those before it. docs/architecture.md says what each holds. */
const LAYERS = `base runner wire model config store net session harness catalog hands proxies runtime services
  api cluster server worker testing cli`.split(/\s+/);

const within = (folders) => `^src/(${folders.join('|')})/`;

const layerOrder = LAYERS.map((layer, index) => ({
  name: 'layer-order',
  comment: `${layer}/ may import only from the folders before it.`,
  severity: 'error',
  from: { path: within([layer]) },
  to: { path: '^src/', pathNot: within(LAYERS.slice(0, index + 1)) },
}));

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
