import { z } from 'zod';
import type { DependencyProtocol } from '../../base/dependency-url.js';
import { addProblem, chooseSchema, mapping, name, text } from '../../base/files/yaml-fields.js';
import { hasTables, type DependencyTarget } from '../../base/targets.js';

/** Writes to a dependency, as the proxy sees them. */
export interface WrittenSource extends DependencyTarget {
  /** The scenario's key that gave the pattern. */
  by: 'table' | 'key' | 'path';
}

/** Where `accepted` or `effects` come from: a command that prints keys, or writes. */
export type StoreSource = string | WrittenSource;

const written = mapping({
  dependency: name,
  table: name.optional(),
  column: name.optional(),
  key: name.optional(),
  method: text.pipe(z.string().regex(/^[A-Za-z]+$/, 'Expected a method, such as POST.')).optional(),
  path: name.refine((path) => /^\/[^?]*$/.test(path), 'Start it with /, and leave out the query.').optional(),
}).transform(({ dependency, column, method, ...targets }, context): WrittenSource => {
  const [by, ...others] = (['table', 'key', 'path'] as const).filter((key) => targets[key] !== undefined);
  if (by === undefined || others.length > 0) return addProblem(context, 'Give one of table, key and path.');
  if (method !== undefined && by !== 'path')
    return addProblem(context, 'Only a path has a method.', ['method']);
  if (/^(get|head|options)$/i.test(method ?? ''))
    return addProblem(context, 'That method stores nothing.', ['method']);
  const pattern = by === 'path' ? `${method?.toUpperCase() ?? '*'} ${targets.path}` : (targets[by] ?? '');
  return { dependency, by, pattern, column };
});

export const storeSource = chooseSchema((value): z.ZodType<StoreSource> =>
  typeof value === 'object' ? written : text,
);

/** The key with which a scenario names a target of this protocol. Undefined if the proxy does not read the protocol. */
export function targetKeyOf(protocol: DependencyProtocol): WrittenSource['by'] | undefined {
  if (hasTables(protocol)) return 'table';
  return protocol === 'redis' ? 'key' : protocol === 'http' ? 'path' : undefined;
}
