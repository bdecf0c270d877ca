// Writes every file that is made from another. With --check, fails if one is stale instead.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { typescriptFromAvro } from '#dist/codegen/avro-typescript.js';
import { readMetamodel } from '#dist/codegen/read.js';
import { descriptorModule, modelModule } from '#dist/codegen/typescript.js';
import { dashboards } from '#dist/grafana/dashboards.js';
import { Metamodel } from '#dist/schemas/model/metamodel.js';
import { jsonSchemas } from './json-schemas.js';
import { withTables } from './manual-tables.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const read = (path) => readFileSync(path, 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .toSorted()
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

const source = 'schemas/model/default.yaml';
const metamodel = new Metamodel(readMetamodel(read(source), source, {}).descriptor);
const long = (code) => code.replace('\n', '\n/* oxlint-disable max-lines */\n');

const files = [
  ['schemas/model/generated/model.ts', long(modelModule(metamodel, 'ts'))],
  ['schemas/model/generated/descriptor.ts', long(descriptorModule(metamodel, 'ts', '../descriptor.js'))],
  [
    'schemas/generated.ts',
    typescriptFromAvro(filesIn('schemas/avro', '.avsc').map((path) => JSON.parse(read(path)))),
  ],
  ...Object.entries(dashboards).map(([name, dashboard]) => [
    `grafana/dashboards/${name}.json`,
    JSON.stringify(dashboard),
  ]),
  ...Object.entries(jsonSchemas).map(([name, schema]) => [
    `schemas/json/${name}.json`,
    JSON.stringify(schema),
  ]),
  ...filesIn('docs', '.md').map((path) => [path, withTables(read(path))]),
];

for (const [path, draft] of files) {
  const text = await format(draft, { ...(await resolveConfig(path)), filepath: path });
  if (existsSync(path) && read(path) === text) continue;
  if (process.argv.includes('--check')) {
    console.error(`${path} is stale: run \`npm run generate\``);
    process.exitCode = 1;
  } else {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}
