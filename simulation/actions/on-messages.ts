import { z } from 'zod';
import type { FaultOptions, Step } from '../../schemas/generated.js';
import { duration, mapping, name, refuse } from '../scenario/fields.js';
import type { Action } from './action.js';
import { type Dose, doseOf } from './dose.js';

type Context = z.core.$RefinementCtx;

const dose = {
  count: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .optional(),
  percent: z.number().min(0).max(100).optional(),
};
const hop = { from: name.optional(), to: name.optional(), ...dose };

interface Target extends Dose {
  component: string;
  step: Step;
  sender?: string | undefined;
  options?: Partial<FaultOptions> | undefined;
}

function dosed(target: Target, context: Context): Omit<Action, 'components' | 'label'> {
  const { component, step, sender, count, percent, options } = target;
  if (count !== undefined && percent !== undefined)
    return refuse(context, 'Give count or percent, not both.');
  return {
    needsProxy: component,
    planned: count ?? null,
    timing: 'events',
    isReproducible: (keysAreKnown) => count === undefined || keysAreKnown,
    start: (stage) =>
      stage.order({
        components: stage.componentsNamed(component),
        step,
        from: sender === undefined ? null : stage.componentsNamed(sender),
        options,
        ...doseOf(target, stage.salt, stage.keys),
      }),
  };
}

/** With `to` it acts on delivery, and with only `from` on publish. */
function onHop(
  { from, to, ...rest }: Dose & { from?: string; to?: string },
  context: Context,
  options?: Partial<FaultOptions>,
): Action {
  const component = to ?? from;
  if (component === undefined) return refuse(context, 'Give from, to, or both.');
  const target = to === undefined ? { step: 'publish' as const } : { step: 'deliver' as const, sender: from };
  return {
    components: { from, to },
    label: `${from ?? 'any'} → ${to ?? 'any'}`,
    ...dosed({ ...rest, ...target, component, options }, context),
  };
}

export const drop = mapping(hop).transform((fields, context): Action => ({
  ...onHop(fields, context),
  needsProxy: undefined,
}));

export const duplicate = mapping(hop).transform((fields, context) => onHop(fields, context));

export const delay = mapping({ ...hop, by: duration, jitter: duration.default(0) }).transform(
  ({ by, jitter, ...fields }, context): Action => ({
    ...onHop(fields, context, { delayMs: by, jitterMs: jitter }),
    holdsMs: by + jitter,
  }),
);

/** A fault at one step of one component. Unless told otherwise, it hits one event. */
const atStep = (step: Step): z.ZodType<Action> =>
  mapping({ component: name, ...dose }).transform(
    ({ component, percent, count = percent === undefined ? 1 : undefined }, context) => ({
      components: { component },
      label: component,
      ...dosed({ component, step, count, percent }, context),
    }),
  );

export const loseAck = atStep('ack');
export const loseConfirm = atStep('confirm');
export const nackPublish = atStep('publish');
