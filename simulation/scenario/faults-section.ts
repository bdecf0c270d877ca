import { z } from 'zod';
import { constraintVariables } from '../../constraints/variables.js';
import { duration, expression } from '../../base/files/value-fields.js';
import { chooseSchema, hasKey, mapping, addProblem } from '../../base/files/yaml-fields.js';
import { type Options, optionsSchema, type Values } from './fault-options.js';
import { type FaultPlan, OptionError } from './fault-plan.js';

/** When an entry of `faults` starts and ends: its `at`, `for`, `every`, `times` and `when`. */
export interface Timing {
  atMs: number;
  forMs: number | undefined;
  everyMs: number | undefined;
  times: number | undefined;
  when: string | undefined;
}

export type FaultSpec<Plan = FaultPlan> = Plan & {
  kind: string;
  /** Those of its options that name a component, such as `from` and `to`. */
  components: Record<string, string>;
};

/** An entry of `faults`: one fault, or a group. `key` is the word under which it stands in the file. */
export type FaultEntry<Plan = FaultPlan> = Timing & { key: string } & (
    { fault: FaultSpec<Plan> } | { entries: FaultEntry<Plan>[]; inTurn: boolean }
  );

/** A kind of fault that a scenario can name, such as `drop`. */
export interface FaultDefinition<Plan, All extends Options = Options> {
  description: string;
  options: All;
  /** Throws an OptionError. A kind that is only a shorthand returns the entries that it stands for, which run together. */
  plan(options: Values<All>): Plan | FaultEntry<Plan>[];
}

/** The kinds of fault by name. The caller supplies it, so that reading a scenario doesn't depend on running one. */
export type FaultTable<Plan> = Readonly<Record<string, FaultDefinition<Plan>>>;

export const entryKeys = ['at', 'for', 'every', 'times', 'when', 'before', 'after', 'sequence', 'together'];
const leastEveryMs = 100;

function planOf<Plan>(
  kind: string,
  action: FaultDefinition<Plan>,
): z.ZodType<FaultSpec<Plan> | FaultEntry<Plan>[]> {
  return optionsSchema(action.options).transform((options, context) => {
    try {
      const plan = action.plan(options);
      if (Array.isArray(plan)) return plan;
      const named = Object.entries(options).filter(
        ([key, value]) => action.options[key]?.type === 'component' && value !== undefined,
      );
      return { ...plan, kind, components: Object.fromEntries(named) as Record<string, string> };
    } catch (error) {
      if (error instanceof OptionError) return addProblem(context, error.message);
      throw error;
    }
  });
}

/** Expands two shorthands: a fault with no options may be a bare word, and `before` or `after` may stand beside the fault, as `at` does. */
function expandShorthands(value: unknown, actions: FaultTable<unknown>): unknown {
  if (typeof value === 'string') return { [value]: {} };
  const kind = Object.keys(actions).find((candidate) => hasKey(value, candidate));
  if (kind === undefined) return value;
  const { before, after, ...rest } = value as Record<string, object | null>;
  const aim = { ...(before !== undefined && { before }), ...(after !== undefined && { after }) };
  return hasKey(actions[kind]?.options, 'before') && Object.keys(aim).length > 0
    ? { ...rest, [kind]: { ...rest[kind], ...aim } }
    : { ...(value as object), [kind]: rest[kind] ?? {} };
}

export function faultEntry<Plan extends FaultPlan>(actions: FaultTable<Plan>): z.ZodType<FaultEntry<Plan>> {
  const kinds = Object.keys(actions);
  const group = chooseSchema(() => z.array(entry).min(1)).optional();
  const fields = mapping({
    ...Object.fromEntries(
      Object.entries(actions).map(([kind, action]) => [kind, planOf(kind, action).optional()]),
    ),
    sequence: group,
    together: group,
    at: duration.default(0),
    for: duration.optional(),
    every: duration.refine((ms) => ms >= leastEveryMs, `It must be at least ${leastEveryMs}ms.`).optional(),
    times: z.int().min(1).optional(),
    when: expression(constraintVariables(false), 'bool').optional(),
    before: z.unknown().optional(),
    after: z.unknown().optional(),
  }).transform((given, context): FaultEntry<Plan> => {
    const plans = given as unknown as Record<string, FaultSpec<Plan> | FaultEntry<Plan>[] | undefined>;
    const [key, ...others] = [...kinds, 'sequence', 'together'].filter((candidate) => plans[candidate]);
    const plan = plans[key ?? ''];
    if (key === undefined || !plan || others.length > 0)
      return addProblem(context, `Give one of ${kinds.join(', ')}, sequence or together in each entry.`);
    const aim = (['before', 'after'] as const).find((word) => given[word] !== undefined);
    if (aim) return addProblem(context, `Only kill, disconnect and the faults on a node take ${aim}.`, [aim]);
    if (given.times !== undefined && given.every === undefined)
      return addProblem(context, 'Say with every how far apart they are.', ['times']);
    if ((given.for ?? 0) > (given.every ?? Infinity))
      return addProblem(context, 'It would start again before it has ended.', ['for']);
    const timing = {
      key,
      atMs: given.at,
      forMs: given.for,
      everyMs: given.every,
      times: given.times,
      when: given.when,
    };
    if (Array.isArray(plan)) return { ...timing, entries: plan, inTurn: key === 'sequence' };
    if (given.for !== undefined && plan.timing === 'moment')
      return addProblem(context, 'This fault strikes once, and does not last.', ['for']);
    return { ...timing, fault: plan };
  });
  const entry: z.ZodType<FaultEntry<Plan>> = chooseSchema(() =>
    z.preprocess((value) => expandShorthands(value, actions), fields),
  );
  return entry;
}

export interface PlacedFaultEntry<Plan> {
  entry: FaultEntry<Plan>;
  /** Where it stands in the file. */
  path: PropertyKey[];
  /** The groups around it, outermost first, and then itself. */
  lineage: FaultEntry<Plan>[];
}

/** Every entry, groups too, in the order of the file. */
export function flatten<Plan>(
  entries: readonly FaultEntry<Plan>[],
  path: PropertyKey[] = ['faults'],
  around: FaultEntry<Plan>[] = [],
): PlacedFaultEntry<Plan>[] {
  return entries.flatMap((entry, index) => {
    const placed = { entry, path: [...path, index], lineage: [...around, entry] };
    return [
      placed,
      ...('entries' in entry ? flatten(entry.entries, [...placed.path, entry.key], placed.lineage) : []),
    ];
  });
}

export const faultsIn = <Plan>(entries: readonly FaultEntry<Plan>[]): FaultSpec<Plan>[] =>
  flatten(entries).flatMap(({ entry }) => ('fault' in entry ? [entry.fault] : []));
