import { z } from 'zod';
import { duration } from '../../base/files/value-fields.js';
import { messageCondition, messageKey } from '../../base/messages/message-fields.js';
import { chooseSchema, hasKey, listOf, mapping, name, oneOf, text } from '../../base/files/yaml-fields.js';
import { type StoreSource, storeSource, type WrittenSource } from './store-sources.js';

export interface PlaceSpec {
  component: string;
  where?: string | undefined;
  /** An event that only this place lets succeed is `unknown`. `discover` writes this, and the user takes it out. */
  guess?: boolean | undefined;
}

export interface EndSpec extends PlaceSpec {
  /** This end's own store, which replaces `lifecycle.effects` for it. */
  effects?: StoreSource | undefined;
  /** How many parts of an event must get there: a number, or an expression over the workload's event. */
  parts?: number | string | undefined;
}

export interface OrderSpec {
  /** Gives an event's group. */
  by: string;
  /** What shows the order in which events took effect. */
  in: 'acks' | 'effects';
}

const guess = z.boolean().optional();
const placeKeys = { component: name, where: messageCondition.optional(), guess, anyOf: z.never().optional() };
const byName = name.transform((component) => ({ component }));
const effects = storeSource.optional();
const parts = chooseSchema((value): z.ZodType<number | string> =>
  typeof value === 'string' ? messageKey : z.int().min(1),
).optional();

const place = chooseSchema((value): z.ZodType<PlaceSpec> =>
  typeof value === 'object' ? mapping(placeKeys) : byName,
);

const alternative = chooseSchema((value): z.ZodType<EndSpec> =>
  typeof value === 'object' ? mapping({ ...placeKeys, effects }) : byName,
);

const end = chooseSchema((value): z.ZodType<EndSpec[]> => {
  if (hasKey(value, 'anyOf'))
    return mapping({ anyOf: z.array(alternative).min(1), effects, parts, guess }).transform(
      ({ anyOf, ...shared }) =>
        anyOf.map((each) => ({
          ...each,
          effects: each.effects ?? shared.effects,
          parts: shared.parts,
          guess: each.guess ?? shared.guess,
        })),
    );
  const only: z.ZodType<EndSpec> =
    typeof value === 'object' ? mapping({ ...placeKeys, effects, parts }) : byName;
  return only.transform((spec) => [spec]);
});

const keysByName = z.record(z.string(), messageKey).default({});

export const lifecycleSection = mapping({
  key: messageKey.optional(),
  keys: mapping({ components: keysByName, queues: keysByName }).prefault({}),
  endsAt: listOf(end).refine((ends) => ends.length > 0, 'Name at least one component.'),
  mayEndAt: listOf(place).default([]),
  parked: listOf(text).optional(),
  valid: messageCondition.optional(),
  accepted: storeSource.optional(),
  effects,
  unchecked: listOf(text).default([]),
  order: chooseSchema((value): z.ZodType<OrderSpec> =>
    typeof value === 'object'
      ? mapping({ by: messageKey, in: oneOf('acks', 'effects').default('acks') })
      : messageKey.transform((group) => ({ by: group, in: 'acks' })),
  ).optional(),
  compare: chooseSchema((value): z.ZodType<false | { ignore: string[]; show?: string[] | undefined }> =>
    typeof value === 'object'
      ? mapping({ ignore: listOf(text).default([]), show: listOf(text).optional() })
      : z.boolean().transform((isOn) => isOn && { ignore: [] }),
  ).optional(),
  within: duration.default(10_000),
  drain: duration.default(60_000),
});

export type LifecycleSpec = z.output<typeof lifecycleSection>;

/** The alternatives of an `anyOf` may each have their own source, and together those are one store. */
export interface StoreSpec {
  name: string;
  sources: StoreSource[];
  /** The components of the ends that have this store. */
  components: string[];
  /**
   * For each source, the places in `endsAt` whose `where` says which events it counts for. Undefined if it counts for all.
   * Otherwise one alternative's rows could stand in for those that another failed to write.
   */
  sourceScopes: ({ entry: number; alternatives: number[] } | undefined)[];
}

/** Lists the distinct stores. `ends` gives, for each entry of `endsAt`, the index of its store if it has one. */
export function storesOf(lifecycle: LifecycleSpec): { stores: StoreSpec[]; ends: (number | undefined)[] } {
  const stores = new Map<string, StoreSpec>();
  const ends = lifecycle.endsAt.map((entry, index) => {
    const given = entry.flatMap((spec) => spec.effects ?? lifecycle.effects ?? []);
    const sources = [...new Map(given.map((source) => [JSON.stringify(source), source])).values()];
    if (sources.length === 0) return undefined;
    const owner = entry.find((spec) => spec.effects !== undefined)?.component;
    const sourceScopes = sources.map((source) => {
      const isOwn = (spec: EndSpec): boolean =>
        JSON.stringify(spec.effects ?? lifecycle.effects) === JSON.stringify(source);
      const alternatives = entry.flatMap((spec, at) => (isOwn(spec) ? at : []));
      return sources.length > 1 && entry.filter(isOwn).every(({ where }) => where)
        ? { entry: index, alternatives }
        : undefined;
    });
    // Writes show who made them, so ends that name the same table each have their own rows in it.
    const id = JSON.stringify([
      sources,
      sourceScopes,
      sources.every((source) => typeof source === 'string') ? '' : owner,
    ]);
    const name = owner === undefined ? 'lifecycle.effects' : `effects of ${owner}`;
    const store = stores.get(id) ?? { name, sources, sourceScopes, components: [] };
    store.components.push(...entry.map(({ component }) => component));
    stores.set(id, store);
    return [...stores.keys()].indexOf(id);
  });
  return { stores: [...stores.values()], ends };
}

/** The components of the ends that have no store. */
export const endsWithoutEffects = (lifecycle: LifecycleSpec): string[] =>
  lifecycle.endsAt
    .flat()
    .flatMap(({ component, effects: own }) => ((own ?? lifecycle.effects) === undefined ? [component] : []));

/** Each `accepted` or `effects` that names a dependency, with its place in the file. */
export function writtenSourcesOf(lifecycle: LifecycleSpec): { source: WrittenSource; path: PropertyKey[] }[] {
  return [
    { source: lifecycle.accepted, path: ['lifecycle', 'accepted'] },
    { source: lifecycle.effects, path: ['lifecycle', 'effects'] },
    ...lifecycle.endsAt.flatMap((entry, index) =>
      entry.map(({ effects: source }) => ({ source, path: ['lifecycle', 'endsAt', index, 'effects'] })),
    ),
  ].flatMap(({ source, path }) => (typeof source === 'object' ? { source, path } : []));
}
