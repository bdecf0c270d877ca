import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import type { Metamodel } from '../schemas/model/metamodel.js';
import { diagramOf, mermaidOf } from './diagram.js';
import { clientModule, descriptorModule, type Dialect, modelModule } from './typescript.js';

export type File = [path: string, text: string];

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

const modules = (metamodel: Metamodel, dialect: Dialect): File[] => [
  [`index.${dialect}`, clientModule(metamodel, dialect)],
  [`model.${dialect}`, modelModule(metamodel, dialect)],
  [`descriptor.${dialect}`, descriptorModule(metamodel, dialect)],
];

const forAnyLanguage = (metamodel: Metamodel): File[] => [
  ...metamodel.concrete.map(({ schema }): File => [`avro/${schema.name}.avsc`, json(schema)]),
  ['diagram.mmd', mermaidOf(diagramOf(metamodel.descriptor))],
];

/** The files that `eventsim codegen` writes: TypeScript sources, an Avro schema for each class, and a diagram. */
export const sourcesOf = (metamodel: Metamodel): File[] => [
  ...modules(metamodel, 'ts'),
  ...forAnyLanguage(metamodel),
];

/** The generated code as an npm package. File times are fixed, so the same metamodel always gives the same bytes. */
export function packageOf(metamodel: Metamodel): { name: string; bytes: Buffer } {
  const { name, version, description } = metamodel.descriptor;
  const manifest = {
    name: `${name.toLowerCase()}-model`,
    version: `${version}.0.0`,
    description,
    type: 'module',
    exports: { '.': { types: './index.d.ts', default: './index.js' }, './avro/*': './avro/*' },
    peerDependencies: { eventsim: '*' },
    // The peer is optional, because npm would otherwise install whichever package is called `eventsim` in its
    // registry, even if the user got EventSim from git or a tarball.
    peerDependenciesMeta: { eventsim: { optional: true } },
  };
  const files: File[] = [
    ['package.json', json(manifest)],
    ...modules(metamodel, 'js'),
    ...modules(metamodel, 'd.ts'),
    ...forAnyLanguage(metamodel),
  ];
  const tar = createTar(
    files.map(([path, data]) => ({ name: `package/${path}`, data })),
    { attrs: { mode: '644', mtime: Date.UTC(2000, 0) } },
  );
  return { name: `${manifest.name}-${manifest.version}.tgz`, bytes: gzipSync(tar) };
}
