import { z } from 'zod';
import { constraintVariables } from '../../runtime/constraints/variables.js';
import { type Action, type ActionKind, OptionError } from '../actions/action.js';
import { optionsSchema } from './fault-options.js';
import { type ActionTable, builtInActions } from '../actions/table.js';
import { duration, expression } from '../../base/files/value-fields.js';
import { by, hasKey, mapping, refuse } from '../../base/files/yaml-fields.js';

export interface Timing {
  atMs: number;
  forMs: number | undefined;
  everyMs: number | undefined;
  times: number | undefined;
  when: string | undefined;
}

export interface FaultSpec extends Action {
  kind: string;
  /** The options that name components. */
  components: Record<string, string>;
}

/** An entry of `faults`: one fault, or a group. `key` is the word under which it stands in the file. */
export type FaultEntry = Timing & { key: string } & (
    { fault: FaultSpec } | { entries: FaultEntry[]; inTurn: boolean }
  );

export const entryKeys = ['at', 'for', 'every', 'times', 'when', 'after', 'sequence', 'together'];
const leastEveryMs = 100;

function planOf(kind: string, action: ActionKind): z.ZodType<FaultSpec | FaultEntry[]> {
  return optionsSchema(action.options).transform((options, context) => {
    try {
      const plan = action.plan(options);
      if (Array.isArray(plan)) {
        const result = z.array(faultEntry(builtInActions)).min(1).safeParse(plan);
        const [issue] = result.error?.issues ?? [];
        return (
          result.data ??
          refuse(context, `Its faults are not valid at ${issue?.path.join('.')}: ${issue?.message}`)
        );
      }
      const named = Object.entries(options).filter(
        ([key, value]) => action.options[key]?.type === 'component' && value !== undefined,
      );
      return { ...plan, kind, components: Object.fromEntries(named) as Record<string, string> };
    } catch (error) {
      if (error instanceof OptionError) return refuse(context, error.message);
      throw error;
    }
  });
}

/** A fault with no options may be a bare word, and `after` may stand beside the fault, as `at` does. */
function regular(value: unknown, kinds: readonly string[]): unknown {
  if (typeof value === 'string') return { [value]: {} };
  const kind = kinds.find((candidate) => hasKey(value, candidate));
  if (kind === undefined) return value;
  const { after, ...rest } = value as Record<string, object | null>;
  const takesAfter = after !== undefined && ['kill', 'disconnect'].includes(kind);
  return takesAfter
    ? { ...rest, [kind]: { ...rest[kind], after } }
    : { ...(value as object), [kind]: rest[kind] ?? {} };
}

export function faultEntry(actions: ActionTable): z.ZodType<FaultEntry> {
  const kinds = Object.keys(actions);
  const group = by(() => z.array(entry).min(1)).optional();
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
    after: z.unknown().optional(),
  }).transform((given, context): FaultEntry => {
    const plans = given as unknown as Record<string, FaultSpec | FaultEntry[] | undefined>;
    const [key, ...others] = [...kinds, 'sequence', 'together'].filter((candidate) => plans[candidate]);
    const plan = plans[key ?? ''];
    if (key === undefined || !plan || others.length > 0)
      return refuse(context, `Give one of ${kinds.join(', ')}, sequence or together in each entry.`);
    if (given.after !== undefined) return refuse(context, 'Only kill and disconnect take after.', ['after']);
    if (given.times !== undefined && given.every === undefined)
      return refuse(context, 'Say with every how far apart they are.', ['times']);
    if ((given.for ?? 0) > (given.every ?? Infinity))
      return refuse(context, 'It would start again before it has ended.', ['for']);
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
      return refuse(context, 'This fault strikes once, and does not last.', ['for']);
    return { ...timing, fault: plan };
  });
  const entry: z.ZodType<FaultEntry> = by(() => z.preprocess((value) => regular(value, kinds), fields));
  return entry;
}

export interface PlacedFaultEntry {
  entry: FaultEntry;
  /** Where it stands in the file. */
  path: PropertyKey[];
  /** The groups around it, outermost first, and then itself. */
  lineage: FaultEntry[];
}

/** Every entry, groups too, in the order of the file. */
export function flatten(
  entries: readonly FaultEntry[],
  path: PropertyKey[] = ['faults'],
  around: FaultEntry[] = [],
): PlacedFaultEntry[] {
  return entries.flatMap((entry, index) => {
    const placed = { entry, path: [...path, index], lineage: [...around, entry] };
    return [
      placed,
      ...('entries' in entry ? flatten(entry.entries, [...placed.path, entry.key], placed.lineage) : []),
    ];
  });
}

export const faultsIn = (entries: readonly FaultEntry[]): FaultSpec[] =>
  flatten(entries).flatMap(({ entry }) => ('fault' in entry ? [entry.fault] : []));
