import { InputError } from '../base/errors.js';
import {
  type Bounds,
  byName,
  type Descriptor,
  type Feature,
  isMany,
  isPrimitive,
  labelOf,
  lineageOf,
  type ModelClass,
  type ModelEnum,
  parseLabel,
  primitives,
  rootClass,
} from '../schemas/model/descriptor.js';
import { primitiveCodecs } from '../schemas/model/values.js';
import { nearest, plain, quoted } from '../base/text.js';
import { type Complain, lowerAssociation } from './associations.js';
import type { Draft, DraftClass, Placed } from './draft.js';

/** Checks a constraint of a class that has these features. Returns what is wrong with it, or undefined. */
export type CheckConstraint = (
  constraint: ModelClass['constraints'][number],
  features: readonly string[],
) => string | undefined;

interface Known {
  classes: Map<string, ModelClass>;
  enums: Map<string, ModelEnum>;
}

const maxClasses = 2000;
const maxFeatures = 50_000;
const maxProblemsShown = 20;

const unplaced = <Thing>({ at: _, ...thing }: Placed<Thing>): Thing => thing as Thing;

/** Whether a feature only restates the `id` that every element has. Such a feature is allowed, and is dropped. */
const isTheId = ({ name, kind, type, upper }: Feature): boolean =>
  name === 'id' && kind === 'attribute' && type === 'string' && upper === 1;

/**
 * Collects the classes and enumerations of the draft and of the metamodels that it extends, and reports clashing
 * names.
 */
function declare(draft: Draft, complain: Complain): Known {
  const from = labelOf(draft);
  const known: Known = { classes: new Map(), enums: new Map() };
  const add = <Item extends ModelClass | ModelEnum>(
    into: Map<string, Item>,
    item: Item,
    at: string,
  ): void => {
    const other = known.classes.get(item.name) ?? known.enums.get(item.name);
    if (item.name === '' || item.name === rootClass || (into === known.enums && isPrimitive(item.name)))
      complain(at, `${quoted(item.name)} cannot be the name of a type.`);
    else if (!other) into.set(item.name, item);
    else if (other.from === from || other.from !== item.from)
      complain(
        at,
        `The name ${quoted(item.name)} is used twice${other.from === from ? '' : `: ${other.from} has it`}.`,
      );
  };
  for (const { descriptor, at } of draft.bases) {
    if (
      [...descriptor.classes, ...descriptor.enums].some((item) => parseLabel(item.from).name === draft.name)
    )
      complain(at, 'A metamodel cannot extend one of its own name.');
    for (const item of descriptor.classes) add(known.classes, item, at);
    for (const item of descriptor.enums) add(known.enums, item, at);
  }
  for (const item of draft.enums) {
    add(known.enums, { ...unplaced(item), from }, item.at);
    const twice = item.literals.find((literal, index) => item.literals.indexOf(literal) < index);
    if (twice !== undefined) complain(item.at, `${item.name} has the literal ${quoted(twice)} twice.`);
    if (item.literals.length === 0) complain(item.at, `${item.name} has no literals.`);
  }
  for (const { name, kind, description, supertypes, features, constraints, at } of draft.classes) {
    const own = {
      supertypes: supertypes.map((each) => each.name).filter((each) => each !== rootClass),
      features: features.filter((feature) => !isTheId(feature)).map(unplaced),
      constraints: constraints.map(unplaced),
    };
    add(known.classes, { name, from, kind, description, ...own }, at);
  }
  return known;
}

const areImpossible = ({ lower, upper }: Bounds): boolean =>
  !Number.isInteger(lower) ||
  lower < 0 ||
  (upper !== null && !(Number.isInteger(upper) && upper >= Math.max(1, lower)));

function featureProblem(feature: Feature, { classes, enums }: Known): string | undefined {
  const { name, kind, type, opposite } = feature;
  if (['', 'id', '$class'].includes(name) && !isTheId(feature))
    return 'That name is reserved: every element has a $class, and an id that is a string.';
  const bounds = [feature, opposite].find((each) => each && areImpossible(each));
  if (bounds) return `The bounds ${bounds.lower}..${bounds.upper ?? '*'} are impossible.`;
  const isValue = isPrimitive(type) || enums.has(type);
  const isClass = type === rootClass || classes.has(type);
  if (kind === 'attribute' ? !isValue : !isClass) {
    if (isClass) return `${type} is a class, so it belongs under references or contains.`;
    if (isValue) return `${type} is not a class, so it belongs under attributes.`;
    return `Unknown type ${quoted(type)}.${nearest(type, kind === 'attribute' ? [...primitives, ...enums.keys()] : [...classes.keys()])}`;
  }
  if (feature.default === undefined) return undefined;
  if (kind !== 'attribute' || isMany(feature) || type === 'bytes')
    return 'Only a single attribute that is not bytes can have a default.';
  const fits = isPrimitive(type)
    ? typeof feature.default !== 'bigint' &&
      primitiveCodecs[type].write(feature.default) !== undefined &&
      (typeof feature.default !== 'number' || Number.isFinite(feature.default))
    : enums.get(type)?.literals.some((literal) => literal === feature.default);
  return fits ? undefined : `Its default is not a valid ${type}.`;
}

function checkClass(
  stated: Placed<DraftClass>,
  known: Known,
  complain: Complain,
  check: CheckConstraint,
): void {
  const own = known.classes.get(stated.name);
  if (!own) return;
  for (const { name, at, mustBe } of stated.supertypes.filter((each) => each.name !== rootClass)) {
    const above = known.classes.get(name);
    if (!above) complain(at, `Unknown type ${quoted(name)}.${nearest(name, [...known.classes.keys()])}`);
    else if (lineageOf(above, known.classes).includes(own))
      complain(at, `${own.name} inherits from itself, through ${name}.`);
    else if (mustBe && above.kind !== mustBe)
      complain(at, `${name} is not an interface, so it belongs under extends.`);
  }
  const owners = new Map<string, string>();
  for (const owner of lineageOf(own, known.classes)) {
    for (const { name } of owner.features) {
      const at = stated.features.findLast((feature) => feature.name === name)?.at ?? stated.at;
      if (owners.has(name))
        complain(
          at,
          `${own.name} has ${quoted(name)} twice, from ${owners.get(name)} and from ${owner.name}.`,
        );
      owners.set(name, owner.name);
    }
  }
  for (const feature of stated.features) {
    const problem = featureProblem(feature, known);
    if (problem) complain(feature.at, `${own.name}.${feature.name}: ${problem}`);
  }
  for (const constraint of stated.constraints) {
    const problem = check(constraint, [...owners.keys()]);
    if (problem) complain(constraint.at, problem);
  }
}

/** Checks a draft, and turns it into a descriptor. Throws an InputError that lists the mistakes. */
export function resolve(draft: Draft, checkConstraint: CheckConstraint): Descriptor {
  const problems = new Set<string>();
  const complain: Complain = (at, message) => void problems.add(`${at}: ${plain(message)}`);
  if (!/^[a-z][\w-]{0,63}$/i.test(draft.name))
    complain(draft.at, 'The name of a metamodel is a letter, and then up to 63 letters, digits, _ and -.');
  const ownClasses = byName(draft.classes);
  for (const association of draft.associations) lowerAssociation(association, ownClasses, complain);
  const known = declare(draft, complain);
  if (known.classes.size > maxClasses)
    throw new InputError(`${draft.at}: A metamodel can have at most ${maxClasses} classes.`);
  const sizeOf = (own: ModelClass): number =>
    lineageOf(own, known.classes).reduce((sum, { features }) => sum + 1 + features.length, 0);
  if ([...known.classes.values()].reduce((sum, own) => sum + sizeOf(own), 0) > maxFeatures)
    throw new InputError(
      `${draft.at}: A metamodel can have at most ${maxFeatures} features and supertypes, inherited ones counted.`,
    );
  for (const stated of draft.classes) checkClass(stated, known, complain, checkConstraint);
  if (draft.classes.length + draft.enums.length === 0) complain(draft.at, 'It declares no class.');
  if (problems.size > 0) throw new InputError([...problems].slice(0, maxProblemsShown).join('\n'));
  const { name, version, description } = draft;
  const descriptor = {
    name,
    version,
    description,
    classes: [...known.classes.values()],
    enums: [...known.enums.values()],
  };
  // A round trip through JSON drops the keys that are undefined, so that the descriptor equals its stored copy.
  return JSON.parse(JSON.stringify(descriptor)) as Descriptor;
}
