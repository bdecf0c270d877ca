import { z } from 'zod';
import { type Bounds, type Feature } from '../schemas/model/descriptor.js';
import { quoted } from '../base/text.js';
import { chooseSchema, listOf, mapping, name, addProblem, text } from '../base/files/yaml-fields.js';
import { YamlFile } from '../base/files/yaml-file.js';
import type { Draft, DraftClass, FindBase, Placed } from './draft.js';

const marks = new Map<string, Bounds>([
  ['?', { lower: 0, upper: 1 }],
  ['*', { lower: 0, upper: null }],
  ['+', { lower: 1, upper: null }],
]);

function boundsOf(written: string): Bounds | undefined {
  const [, lower, upper = lower] = /^(\d{1,9})(?: ?\.\. ?(\d{1,9}|\*))?$/.exec(written.trim()) ?? [];
  return lower === undefined
    ? marks.get(written.trim())
    : { lower: Number(lower), upper: upper === '*' ? null : Number(upper) };
}

const multiplicity = text.transform(
  (written, context) =>
    boundsOf(written) ??
    addProblem(context, `${quoted(written)} is not a multiplicity. Write it like 1, 0..1 or 2..*.`),
);

/** Splits `Sensor`, `Sensor?`, `Sensor*`, `Sensor+` or `Sensor 2..5` into a type and its bounds. */
function typeAndBounds(written: string): Bounds & { type: string } {
  const [, type = written, mark = '1'] =
    /^(.+?) ?((?<= )\d{1,9} ?\.\. ?(?:\d{1,9}|\*)|[?*+])$/s.exec(written) ?? [];
  return { type, lower: 1, upper: 1, ...boundsOf(mark) };
}

const description = text.optional();
/** Treats a section that is missing, or that has a key but no value, as an empty mapping. */
const orEmpty = <Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>> =>
  chooseSchema((value) =>
    value === null || value === undefined
      ? z
          .unknown()
          .transform(() => ({}))
          .pipe(schema as z.ZodType<z.output<Schema>, object>)
      : schema,
  ).prefault({});
const named = <Schema extends z.ZodType>(schema: Schema) => orEmpty(z.record(z.string(), schema));

const feature = chooseSchema((value): z.ZodType<Omit<Feature, 'name' | 'kind'>> =>
  typeof value === 'object' && value !== null
    ? mapping({
        type: name,
        multiplicity: multiplicity.optional(),
        default: z.unknown().optional(),
        description,
      }).transform(({ type, multiplicity: bounds, ...rest }) => ({
        ...(bounds ? { type, ...bounds } : typeAndBounds(type)),
        ...rest,
      }))
    : name.transform(typeAndBounds),
);

const constraint = chooseSchema((value): z.ZodType<{ holds: string; grace?: string }> =>
  typeof value === 'object'
    ? mapping({ holds: text, grace: text.optional() })
    : text.transform((holds) => ({ holds })),
);

const common = {
  description,
  extends: listOf(name).default([]),
  attributes: named(feature),
  references: named(feature),
  contains: named(feature),
  constraints: listOf(constraint).default([]),
};

const role = mapping({
  class: name,
  multiplicity: multiplicity.prefault('*'),
  navigable: z.boolean().default(true),
  contained: z.boolean().default(false),
  description,
});

const metamodelFile = mapping({
  name,
  version: z.int().min(1).max(999_999).default(1),
  description,
  extends: listOf(text).default([]),
  enums: named(
    chooseSchema((value): z.ZodType<{ literals: string[]; description?: string }> =>
      Array.isArray(value)
        ? z.array(name).transform((literals) => ({ literals }))
        : mapping({ literals: z.array(name), description }),
    ),
  ),
  interfaces: named(orEmpty(mapping(common))),
  classes: named(
    orEmpty(
      mapping({ ...common, abstract: z.boolean().default(false), implements: listOf(name).default([]) }),
    ),
  ),
  associations: z.array(mapping({ roles: z.record(z.string(), role), class: name.optional() })).default([]),
});

type Stated = z.output<typeof metamodelFile>;

function classOf(
  file: YamlFile,
  section: 'classes' | 'interfaces',
  className: string,
  stated: Stated['interfaces'][string] & Partial<Stated['classes'][string]>,
): Placed<DraftClass> {
  const at = (...path: PropertyKey[]): string => file.placeOf([section, className, ...path]);
  const kinds = { attributes: 'attribute', references: 'reference', contains: 'containment' } as const;
  return {
    name: className,
    at: at(),
    description: stated.description,
    kind: section === 'interfaces' ? 'interface' : stated.abstract ? 'abstract' : 'class',
    supertypes: [
      ...stated.extends.map((each, index) => ({ name: each, at: at('extends', index) })),
      ...(stated.implements ?? []).map((each, index) => ({
        name: each,
        at: at('implements', index),
        mustBe: 'interface' as const,
      })),
    ],
    features: (['attributes', 'references', 'contains'] as const).flatMap((key) =>
      Object.entries(stated[key]).map(([own, rest]) => ({
        name: own,
        kind: kinds[key],
        ...rest,
        at: at(key, own),
      })),
    ),
    constraints: stated.constraints.map((each, index) => ({ ...each, at: at('constraints', index) })),
  };
}

export function readYaml(source: string, path: string, findBase: FindBase): Draft {
  const file = new YamlFile(source, path);
  const stated = file.as(metamodelFile);
  const bases = stated.extends.flatMap((reference, index) => {
    const descriptor = findBase(reference);
    if (typeof descriptor !== 'string') return [{ descriptor, at: file.placeOf(['extends', index]) }];
    file.refuse([{ path: ['extends', index], message: descriptor }]);
    return [];
  });
  const associations = stated.associations.flatMap(({ roles, class: link }, index) => {
    const [first, second, third] = Object.entries(roles).map(([own, { multiplicity: bounds, ...rest }]) => ({
      name: own,
      ...bounds,
      ...rest,
      at: file.placeOf(['associations', index, 'roles', own]),
    }));
    if (first && second && !third)
      return [
        {
          roles: [first, second] satisfies [unknown, unknown],
          class: link,
          at: file.placeOf(['associations', index]),
        },
      ];
    file.refuse([{ path: ['associations', index, 'roles'], message: 'An association has two roles.' }]);
    return [];
  });
  return {
    name: stated.name,
    version: stated.version,
    description: stated.description,
    at: file.placeOf(['name']),
    bases,
    classes: (['interfaces', 'classes'] as const).flatMap((section) =>
      Object.entries(stated[section]).map(([own, rest]) => classOf(file, section, own, rest)),
    ),
    enums: Object.entries(stated.enums).map(([own, rest]) => ({
      name: own,
      ...rest,
      at: file.placeOf(['enums', own]),
    })),
    associations,
    warnings: [],
  };
}
