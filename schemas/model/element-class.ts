import avro from 'avsc';
import { boundCollections, exactLong } from '../codec.js';
import { messageOf } from '../../base/errors.js';
import { nearest, quoted } from '../../base/text.js';
import {
  type Feature,
  isMany,
  isPrimitive,
  type ModelClass,
  type ModelEnum,
  multiplicity,
  qualifiedName,
} from './descriptor.js';
import { avroName, avroTypeName, uniqueNames } from './names.js';
import { idCodec, jsonOf, primitiveCodecs, type ValueCodec } from './values.js';

export interface ModelElement {
  readonly $class: string;
  id: string;
}

export type Element = ModelElement & Record<string, unknown>;

/**
 * Thrown when a mutation or an element is refused, for example because the element doesn't fit its class. `message`
 * says why, and is worded for whoever sent it.
 */
export class Refusal extends Error {
  override readonly name = 'Refusal';
}

/** A feature of a class, with what is needed to encode it and to follow it to other elements. */
export interface Slot extends Feature {
  /** Identifies the feature among those of all classes. It is the same in every version of the metamodel. */
  key: string;
  /** For a reference, the qualified name of the class that it refers to. It is empty for an attribute. */
  target: string;
  /** The `key` of the feature that refers back, if there is one. */
  oppositeKey: string | undefined;
  /** The feature's name in the Avro record. */
  field: string;
  codec: ValueCodec;
}

/** What a class needs to look up in its metamodel. */
export interface MetamodelScope {
  classes: ReadonlyMap<string, ModelClass>;
  enums: ReadonlyMap<string, ModelEnum>;
  /** The Avro name of a class or an enumeration. */
  avroNameOf: (name: string) => string;
  lineageOf: (name: string) => ModelClass[];
}

function enumCodec({ name, literals }: ModelEnum, { avroNameOf }: MetamodelScope): ValueCodec {
  const symbolOf = uniqueNames(literals, avroName);
  const symbols = new Map<unknown, string>(literals.map((literal) => [literal, symbolOf(literal)]));
  const back = new Map([...symbols].map(([literal, symbol]) => [symbol, literal]));
  return {
    avro: { type: 'enum', name: avroNameOf(name), symbols: [...back.keys()] },
    expected: `one of ${literals.join(', ')}`,
    write: (value) => symbols.get(value),
    read: (symbol: string) => back.get(symbol),
  };
}

function slotsOf(lineage: readonly ModelClass[], scope: MetamodelScope): Slot[] {
  const names = lineage.flatMap(({ features }) => features.map(({ name }) => name));
  const fieldOf = uniqueNames(['id', ...names], avroName);
  return lineage.flatMap((owner) =>
    owner.features.map((feature) => {
      const { name, type, kind, opposite } = feature;
      const [target, enumeration] = [scope.classes.get(type), scope.enums.get(type)];
      const holder = scope
        .lineageOf(type)
        .find(({ features }) => features.some((other) => other.name === opposite?.name));
      const primitive = kind === 'attribute' && isPrimitive(type) ? primitiveCodecs[type] : idCodec;
      return {
        ...feature,
        key: `${qualifiedName(owner)}.${name}`,
        target: kind !== 'attribute' && target ? qualifiedName(target) : '',
        oppositeKey: holder && opposite?.navigable ? `${qualifiedName(holder)}.${opposite.name}` : undefined,
        field: fieldOf(name),
        codec: enumeration ? enumCodec(enumeration, scope) : primitive,
      };
    }),
  );
}

/**
 * The Avro field for a feature. Avro allows a record to define an enumeration only once, so `defined` collects
 * those that it has defined, and later fields refer to them by name.
 */
export function avroField(
  slot: Slot,
  defined = new Set<string>(),
): { name: string; type: unknown; default?: unknown; doc?: string } {
  const { name: enumName } = slot.codec.avro as { name?: string };
  const item = enumName !== undefined && defined.has(enumName) ? enumName : slot.codec.avro;
  if (enumName !== undefined) defined.add(enumName);
  const field = (type: unknown, defaultValue?: unknown) => ({
    name: slot.field,
    type,
    ...(defaultValue !== undefined && {
      default: typeof defaultValue === 'bigint' ? Number(defaultValue) : defaultValue,
    }),
    ...(slot.description !== undefined && { doc: slot.description }),
  });
  if (isMany(slot)) return field({ type: 'array', items: item }, slot.lower === 0 ? [] : undefined);
  const defaultValue = slot.default === undefined ? undefined : slot.codec.write(slot.default);
  if (slot.lower > 0) return field(item, defaultValue);
  // In Avro, the default of a union must be of the union's first type.
  return defaultValue === undefined ? field(['null', item], null) : field([item, 'null'], defaultValue);
}

/** The value that a feature gets if an element leaves it out: an empty list, its default, or null. */
export const defaultValueOf = (slot: Slot): unknown =>
  isMany(slot)
    ? []
    : slot.default === undefined
      ? null
      : (slot.codec.read ?? ((value) => value))(slot.codec.write(slot.default) as never);

/** One class of one version of a metamodel: it checks elements, and turns them into Avro and back. */
export class ElementClass {
  readonly name: string;
  readonly from: string;
  readonly qualified: string;
  readonly isConcrete: boolean;
  /** The qualified names of this class and all of its supertypes. */
  readonly lineage: ReadonlySet<string>;
  readonly slots: readonly Slot[];
  readonly references: readonly Slot[];
  /** The constraints that the class itself declares. Inherited ones are not listed. */
  readonly constraints: ModelClass['constraints'];
  readonly schema: {
    type: 'record';
    name: string;
    namespace: string;
    doc?: string;
    fields: { name: string }[];
  };
  readonly #names: Set<string>;
  #type: avro.Type | undefined;

  constructor(own: ModelClass, scope: MetamodelScope) {
    const lineage = scope.lineageOf(own.name);
    this.name = own.name;
    this.from = own.from;
    this.qualified = qualifiedName(own);
    this.isConcrete = own.kind === 'class';
    this.lineage = new Set(lineage.map(qualifiedName));
    this.slots = slotsOf(lineage, scope);
    this.references = this.slots.filter(({ kind }) => kind !== 'attribute');
    this.constraints = own.constraints;
    this.#names = new Set(['$class', 'id', ...this.slots.map(({ name }) => name)]);
    const defined = new Set<string>();
    this.schema = {
      type: 'record',
      name: scope.avroNameOf(own.name),
      namespace: avroTypeName(this.qualified.slice(0, -own.name.length - 1)),
      ...(own.description !== undefined && { doc: own.description }),
      fields: [{ name: 'id', type: 'string' }, ...this.slots.map((slot) => avroField(slot, defined))],
    };
  }

  get #avro(): avro.Type {
    if (this.#type) return this.#type;
    const timestamp = avro.Type.forSchema('long');
    return (this.#type = avro.Type.forSchema(this.schema as avro.Schema, {
      registry: { long: exactLong() },
      typeHook: (schema, options) =>
        (schema as { logicalType?: string }).logicalType ? timestamp : boundCollections(schema, options),
    }));
  }

  /** The reference or containment with this key, if the class has it. */
  slot(key: string | undefined): Slot | undefined {
    return this.references.find((slot) => slot.key === key);
  }

  /** Checks an element and encodes it as Avro. Throws a Refusal that names the first feature which doesn't fit. */
  encode(element: ModelElement): Buffer {
    const { id } = element;
    if (idCodec.write(id) === undefined) throw new Refusal(`A ${this.name} needs an id, as text.`);
    const stray = Object.keys(element).find((name) => !this.#names.has(name));
    if (stray !== undefined) this.#refuse(id, `has no ${quoted(stray)}.${nearest(stray, [...this.#names])}`);
    const record: Record<string, unknown> = { id };
    for (const slot of this.slots) {
      const given = Object.hasOwn(element, slot.name) ? (element as Element)[slot.name] : undefined;
      record[slot.field] = this.#convert(
        id,
        slot,
        given === undefined ? defaultValueOf(slot) : given,
        (value) => slot.codec.write(value),
      );
    }
    return this.#avro.toBuffer(record);
  }

  /** Decodes an element from Avro. Throws a Refusal if the payload is not a valid element of this class. */
  decode(payload: Buffer): Element {
    let record: Element;
    try {
      record = this.#avro.fromBuffer(payload) as Element;
    } catch (error) {
      throw new Refusal(`The payload is not a valid ${this.name} of ${this.from}: ${messageOf(error)}.`);
    }
    const entries = this.slots.map((slot): [string, unknown] => {
      const read = (value: unknown): unknown => (slot.codec.read ? slot.codec.read(value as never) : value);
      return [slot.name, this.#convert(record.id, slot, record[slot.field], read)];
    });
    return { $class: this.name, id: record.id, ...Object.fromEntries(entries) };
  }

  #convert(id: string, slot: Slot, value: unknown, convert: (value: unknown) => unknown): unknown {
    const one = (item: unknown): unknown => {
      const result = convert(item);
      if (result !== undefined) return result;
      return this.#refuse(
        id,
        `needs ${slot.codec.expected} in ${quoted(slot.name)}, and has ${jsonOf(item).slice(0, 60)}.`,
      );
    };
    if (!isMany(slot)) {
      if (value !== null || (slot.type === 'json' && slot.lower > 0)) return one(value);
      return slot.lower === 0 ? null : this.#refuse(id, `lacks ${quoted(slot.name)}.`);
    }
    if (!Array.isArray(value)) return this.#refuse(id, `needs a list in ${quoted(slot.name)}.`);
    if (value.length < slot.lower || value.length > (slot.upper ?? Infinity))
      this.#refuse(id, `has ${value.length} in ${quoted(slot.name)}, and must have ${multiplicity(slot)}.`);
    return value.map(one);
  }

  #refuse(id: string, what: string): never {
    throw new Refusal(`${this.name} ${quoted(id)} ${what}`);
  }
}
