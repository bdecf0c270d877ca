import { z } from 'zod';
import { type Constraint, constraintProblem } from '../../constraints/variables.js';
import { duration } from '../../base/files/value-fields.js';
import {
  chooseSchema,
  hasKey,
  listOf,
  mapping,
  name,
  addProblem,
  text,
} from '../../base/files/yaml-fields.js';

/** Under `constraints`, this key stands for the whole system, unless a component has that name. */
const systemKey = 'system';

const constraint = chooseSchema((value): z.ZodType<{ holds: string; grace: number }> =>
  typeof value === 'object'
    ? mapping({ holds: text, grace: duration.default(0) })
    : text.transform((holds) => ({ holds, grace: 0 })),
);

export const constraintsSection = z
  .record(name, listOf(constraint))
  .nullable()
  .default({})
  .transform((section) => section ?? {});

export type ConstraintsSection = z.output<typeof constraintsSection>;

/** Lists the constraints, each with its path in the file for error messages. */
export function constraintsOf(
  section: ConstraintsSection,
  components: readonly string[],
): (Constraint & { path: PropertyKey[] })[] {
  return Object.entries(section).flatMap(([key, list]) =>
    list.map(({ holds, grace }, index) => ({
      component: key === systemKey && !components.includes(key) ? null : key,
      expression: holds,
      graceMs: grace,
      path: ['constraints', key, index],
    })),
  );
}

export const withoutPath = ({ component, expression, graceMs }: Constraint): Constraint => ({
  component,
  expression,
  graceMs,
});

export const systemCondition = text.transform((source, context) => {
  const problem = constraintProblem(source, false);
  return problem === undefined ? source : addProblem(context, problem);
});

export type HealthCheck = { withinMs: number; name?: string | undefined } & (
  { holds: string } | { command: string } | { http: string }
);

const within = duration.default(10_000);

export const healthCheck = chooseSchema((value): z.ZodType<HealthCheck> => {
  const timed = <Check extends { within: number }>({ within: withinMs, ...check }: Check) => ({
    ...check,
    withinMs,
  });
  if (typeof value !== 'object') return systemCondition.transform((holds) => ({ holds, withinMs: 10_000 }));
  if (hasKey(value, 'command'))
    return mapping({ command: text, name: text.optional(), within }).transform(timed);
  const http = z.url({ protocol: /^https?$/, error: 'Expected an http:// or https:// address.' });
  if (hasKey(value, 'http')) return mapping({ http, name: text.optional(), within }).transform(timed);
  return mapping({
    holds: systemCondition,
    within,
    command: z.never().optional(),
    http: z.never().optional(),
  }).transform(({ holds, within: withinMs }) => ({ holds, withinMs }));
});
