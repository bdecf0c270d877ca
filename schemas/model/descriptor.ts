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

/** The name of the class from which every class of a metamodel inherits. */
export const rootClass = 'ModelElement';

/** The least and the greatest number of values that a feature may have. */
export interface Bounds {
  lower: number;
  /** Null means that there is no upper limit. */
  upper: number | null;
}

/** The other end of an association. If it is not navigable, the class at that end has no feature that refers back. */
export interface Opposite extends Bounds {
  name: string;
  navigable: boolean;
}

/**
 * A field of a class: a value (attribute), the id of another element (reference), or an element that it owns
 * (containment).
 */
export interface Feature extends Bounds {
  name: string;
  kind: 'attribute' | 'reference' | 'containment';
  /** For an attribute, this names a primitive type or an enumeration. For the other kinds, it names a class. */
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
  /** The names of the classes and interfaces that it directly extends or implements. */
  supertypes: string[];
  /** The features and the constraints that the class itself declares. Inherited ones are not listed. */
  features: Feature[];
  constraints: { holds: string; grace?: string }[];
}

export interface ModelEnum extends Declared {
  literals: string[];
}

/** A checked metamodel as plain JSON. It includes the classes and enumerations of the metamodels that it extends. */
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

/**
 * The name of a type with that of its metamodel, as in `eventsim.EPA`. It has no version, so it matches across
 * versions.
 */
export const qualifiedName = ({ name, from }: Declared): string => `${parseLabel(from).name}.${name}`;

export const isMany = ({ upper }: Bounds): boolean => upper !== 1;

export const multiplicity = ({ lower, upper }: Bounds): string =>
  lower === upper ? String(lower) : `${lower}..${upper ?? '*'}`;

/** The class and all of its supertypes, direct or not, with the most general first. */
export function lineageOf(own: ModelClass, classes: ReadonlyMap<string, ModelClass>): ModelClass[] {
  const above = (each: ModelClass): ModelClass[] =>
    each.supertypes.flatMap((name) => classes.get(name) ?? []);
  return [...closure([own], above)].reverse();
}

export const byName = <Item extends { name: string }>(items: readonly Item[]): Map<string, Item> =>
  new Map(items.map((item) => [item.name, item]));
