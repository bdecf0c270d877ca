// Writes schemas/generated.ts from schemas/avro/. With --check, fails if the file is stale instead.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { typescriptFromAvro } from '#dist/codegen/avro-typescript.js';

const folder = new URL('../schemas/avro/', import.meta.url);
const target = new URL('../schemas/generated.ts', import.meta.url);

const schemas = readdirSync(folder)
  .toSorted()
  .map((file) => JSON.parse(readFileSync(new URL(file, folder), 'utf8')));
const code = await format(typescriptFromAvro(schemas), {
  ...(await resolveConfig(target)),
  parser: 'typescript',
});

if (!process.argv.includes('--check')) writeFileSync(target, code);
else if (readFileSync(target, 'utf8') !== code) {
  console.error('schemas/generated.ts is stale: run `npm run generate`');
  process.exit(1);
}
