import { comment } from './source-text.js';

interface RecordSchema {
  type: 'record';
  name: string;
  doc?: string;
  fields: { name: string; doc?: string; type: Schema }[];
}

interface EnumSchema {
  type: 'enum';
  name: string;
  doc?: string;
  symbols: string[];
}

type Schema = string | Schema[] | RecordSchema | EnumSchema | { type: 'array'; items: Schema };

const primitives: Partial<Record<string, string>> = {
  null: 'null',
  boolean: 'boolean',
  int: 'number',
  long: 'number',
  float: 'number',
  double: 'number',
  string: 'string',
  bytes: 'Buffer',
};

/** A schema's `doc` as a comment. JSON keeps it on one line, so it is wrapped here. */
const docComment = (doc: string | undefined): string => comment(doc?.replace(/(.{1,105})(?: |$)/g, '$1\n'));

/**
 * Generates schemas/generated.ts: a TypeScript type for each named Avro schema, and the text of each record's
 * schema.
 */
export function typescriptFromAvro(records: readonly RecordSchema[]): string {
  const declarations = new Map<string, string>();

  function typeOf(schema: Schema): string {
    if (typeof schema === 'string') return primitives[schema] ?? schema;
    if (Array.isArray(schema)) return `(${schema.map(typeOf).join(' | ')})`;
    if (schema.type === 'array') return `${typeOf(schema.items)}[]`;
    declarations.set(schema.name, docComment(schema.doc) + declare(schema));
    return schema.name;
  }

  function declare(schema: RecordSchema | EnumSchema): string {
    if (schema.type === 'enum') {
      return `export type ${schema.name} = ${schema.symbols.map((symbol) => `'${symbol}'`).join(' | ')};`;
    }
    const fields = schema.fields.map(
      (field) => `${docComment(field.doc)}${field.name}: ${typeOf(field.type)};`,
    );
    return `export interface ${schema.name} {\n${fields.join('\n')}\n}`;
  }

  const names = records.map(typeOf);
  const texts = records.map((record) => {
    const json = JSON.stringify(record, (key, value: unknown) => (key === 'doc' ? undefined : value));
    return `${record.name}: ${JSON.stringify(json)},`;
  });
  return [
    '// Generated from schemas/avro/ by `npm run generate`. Edit the schemas, not this file.\n/* oxlint-disable max-lines */',
    ...declarations.values(),
    `export interface Records {\n${names.map((name) => `${name}: ${name};`).join('\n')}\n}`,
    `export const schemaTexts: Record<keyof Records, string> = {\n${texts.join('\n')}\n};\n`,
  ].join('\n\n');
}
