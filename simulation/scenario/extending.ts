import { dirname, relative, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { z } from 'zod';
import { readTextFile } from '../../base/files/text-file.js';
import { text } from '../../base/files/yaml-fields.js';
import { YamlFile } from '../../base/files/yaml-file.js';
import { refuseOtherFile } from './other-files.js';

type Mapping = Record<string, unknown>;

const maxDepth = 10;
const places = z.object({ extends: text.optional(), folder: text.optional() });

const isMapping = (value: unknown): value is Mapping =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** As in a JSON Merge Patch: mappings are merged, a null removes its key, and any other value replaces the old one. */
function patched(base: unknown, changes: unknown): unknown {
  if (!isMapping(changes) || !isMapping(base)) return changes;
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) merged.delete(key);
    else merged.set(key, patched(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** What a file that extends `base` must state for the result to be `wanted`. This is the reverse of `patched`. */
export function changesBetween(base: Mapping, wanted: Mapping): Mapping {
  const changed = [...new Set([...Object.keys(wanted), ...Object.keys(base)])]
    .filter((key) => !isDeepStrictEqual(base[key], wanted[key]))
    .map((key): [string, unknown] => {
      const [before, after] = [base[key], wanted[key]];
      return [key, isMapping(before) && isMapping(after) ? changesBetween(before, after) : (after ?? null)];
    });
  return Object.fromEntries(changed);
}

/** The text of a scenario. If the file extends another, this is the text of the two together. */
export function readScenarioText(path: string, depth = 0): string {
  const source = readTextFile(
    path,
    'Check the path, or write a scenario with `eventsim discover` or `eventsim init`',
  );
  refuseOtherFile(path, source);
  const file = new YamlFile(source, path);
  const { extends: other } = file.as(places);
  if (other === undefined) return source;
  if (depth === maxDepth)
    file.refuse([
      { path: ['extends'], message: `Files extend each other more than ${maxDepth} deep, or in a circle.` },
    ]);
  const basePath = resolve(dirname(path), other);
  const base = new YamlFile(readScenarioText(basePath, depth + 1), basePath);
  const folder = relative(dirname(path), resolve(dirname(basePath), base.as(places).folder ?? '.')) || '.';
  const whole = patched(
    { ...(base.value as Mapping), folder },
    { ...(file.value as Mapping), extends: null },
  );
  return stringify(whole, { aliasDuplicateObjects: false, lineWidth: 0 });
}
