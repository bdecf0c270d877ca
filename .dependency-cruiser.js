// The import rules of docs/internals/architecture.md. `npm run lint` checks them.

/** In each list, a folder may import only the folders before it. Folders in one inner list may not import each other. */
const layers = {
  '': [
    'base',
    'schemas',
    'rabbitmq',
    'ledger',
    'reporting',
    'constraints',
    'runtime',
    'codegen',
    ['adapters', 'tool', 'simulation'],
    'cli',
  ],
  'rabbitmq/': ['model', 'client'],
  'ledger/': ['fold', 'context', 'stops', 'parts', 'judge', 'trace', 'tracker'],
  'adapters/': ['core', 'faults', 'agent', ['probe', 'model', 'proxy']],
  'adapters/proxy/': [
    'relay',
    'clients',
    'dependency',
    'sql',
    ['amqp', 'postgres', 'mysql', 'redis', 'http'],
  ],
  'tool/': ['model', 'metrics', 'durable', 'ingest', 'situations', 'api'],
  'simulation/testbed/': [
    'processes',
    'monitor',
    'compose',
    'broker',
    'fleet',
    'instruments',
    'shovels',
    'topology',
    'systems',
  ],
  'simulation/testbed/compose/': ['file', 'engine', 'stand-in', 'plan'],
  'simulation/actions/': [
    'core',
    ['messages', 'connections', 'calls', 'processes', 'broker', 'nodes', 'commands'],
  ],
  'simulation/discover/': ['sources', 'watch', 'infer'],
  'simulation/': [
    'recording',
    'scenario',
    'workload',
    'testbed',
    'actions',
    'analysis',
    'render',
    'run',
    ['explore', 'discover', 'predict'],
    'console',
  ],
};

const layerRules = Object.entries(layers).flatMap(([parent, order]) =>
  order.flatMap((layer, index) =>
    [layer].flat().flatMap((folder) => {
      const forbidden = order
        .slice(index)
        .flat()
        .filter((other) => other !== folder);
      if (forbidden.length === 0) return [];
      return {
        name: `${parent}${folder}-imports-only-earlier-folders`,
        from: { path: `^${parent}${folder}/` },
        to: { path: `^${parent}(${forbidden.join('|')})/` },
      };
    }),
  ),
);

const rules = [
  ...layerRules,
  { name: 'no-circle-of-files', from: {}, to: { circular: true } },
  {
    name: 'no-circle-of-folders',
    scope: 'folder',
    from: { pathNot: '^(test|scripts)' },
    to: { circular: true },
  },
  {
    name: 'the-pure-folders-do-no-io',
    from: { path: '^(ledger|rabbitmq/model)/' },
    to: { path: '^rabbitmq/client/|^base/(clock|files/)|amqplib|^(fs|net|child_process|timers)' },
  },
  {
    name: 'examples-use-only-the-public-entry-points',
    from: { path: '^sut-example/' },
    to: { dependencyTypes: ['local'], pathNot: '^sut-example/' },
  },
  {
    name: 'every-import-exists',
    comment: 'This also holds the tests and benchmarks against dist/, including those that CI does not run.',
    from: { pathNot: '^test/fixtures/' },
    // The sensors example imports the package that `eventsim codegen` writes for it.
    to: { couldNotResolve: true, pathNot: '^sensors-model$' },
  },
];

export default {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    // TypeScript 7 has no API for other tools to parse with. swc also reports imports of types.
    parser: 'swc',
    // It is not set up for JSX, so oxlint looks for circles among the console's pages.
    exclude: { path: '\\.tsx$' },
    doNotFollow: { path: 'node_modules|^dist/' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'default'],
      extensions: ['.ts', '.tsx', '.js'],
    },
  },
};
