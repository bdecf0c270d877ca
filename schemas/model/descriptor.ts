import { closure } from '../../base/sets.js';

export const primitives = [
  'string',
  'boolean',
  'int',
  'long',
  'float',
  'double',
  'bytes',
  'timestamp',
  'json',
] as const;
export type Primitive = (typeof primitives)[number];
export const isPrimitive = (name: string): name is Primitive => primitives.some((each) => each === name);

/** Every class descends from it. */
export const rootClass = 'ModelElement';

export interface Bounds {
  lower: number;
  /** Null for any number. */
  upper: number | null;
}

/** The other role of an association. If it is not navigable, no class has it as a feature. */
export interface Opposite extends Bounds {
  name: string;
  navigable: boolean;
}

export interface Feature extends Bounds {
  name: string;
  kind: 'attribute' | 'reference' | 'containment';
  /** A primitive or an enumeration for an attribute, and otherwise a class. */
  type: string;
  default?: unknown;
  opposite?: Opposite;
  description?: string;
}

interface Declared {
  name: string;
  /** The metamodel that declares it, as `name@version`. */
  from: string;
  description?: string;
}

export interface ModelClass extends Declared {
  kind: 'class' | 'abstract' | 'interface';
  supertypes: string[];
  /** Without those that it inherits, as with its constraints. */
  features: Feature[];
  constraints: { holds: string; grace?: string }[];
}

export interface ModelEnum extends Declared {
  literals: string[];
}

/** A metamodel that has been checked, with all that it takes from those that it extends. */
export interface Descriptor {
  name: string;
  version: number;
  description?: string;
  classes: ModelClass[];
  enums: ModelEnum[];
}

export const labelOf = ({ name, version }: Pick<Descriptor, 'name' | 'version'>): string =>
  `${name}@${version}`;

export function parseLabel(label: string): { name: string; version: number | undefined } {
  const [, name = label, version] = /^(.*)@(\d+)$/.exec(label) ?? [];
  return { name, version: version === undefined ? undefined : Number(version) };
}

/** The same in every version. */
export const qualifiedName = ({ name, from }: Declared): string => `${parseLabel(from).name}.${name}`;

export const isMany = ({ upper }: Bounds): boolean => upper !== 1;

export const multiplicity = ({ lower, upper }: Bounds): string =>
  lower === upper ? String(lower) : `${lower}..${upper ?? '*'}`;

/** The class and all above it, the most general first. */
export function lineageOf(own: ModelClass, classes: ReadonlyMap<string, ModelClass>): ModelClass[] {
  const above = (each: ModelClass): ModelClass[] =>
    each.supertypes.flatMap((name) => classes.get(name) ?? []);
  return [...closure([own], above)].reverse();
}

export const byName = <Item extends { name: string }>(items: readonly Item[]): Map<string, Item> =>
  new Map(items.map((item) => [item.name, item]));
