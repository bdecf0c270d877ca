import { z } from 'zod';
import { draw } from '../../schemas/draw.js';
import { by, mapping, name, oneOf, refuse } from '../scenario/fields.js';
import type { Action, Stage } from './action.js';
import { doseOf } from './dose.js';

export const aimedStep = oneOf('deliver', 'publish', 'ack');

export const kill = mapping({
  component: name,
  instance: by((value) => (typeof value === 'string' ? oneOf('all') : z.int().min(1))).optional(),
  after: aimedStep.optional(),
}).transform(({ component, instance, after }, context): Action => {
  if (after && instance !== undefined)
    return refuse(context, 'With after, the event decides which instance dies.');
  return {
    components: { component },
    label: after ? `${component} after ${after}` : component,
    planned: null,
    timing: after ? 'events' : 'moment',
    isReproducible: (keysAreKnown) => after !== undefined && keysAreKnown,
    start: (stage) =>
      after
        ? stage.order({
            components: stage.componentsNamed(component),
            step: after,
            ...doseOf({ count: 1 }, stage.salt, stage.keys),
          })
        : killNow(stage, component, instance),
  };
});

async function killNow(
  { id, salt, workers }: Stage,
  component: string,
  which: number | 'all' | undefined,
): Promise<void> {
  const all = workers.filter((worker) => worker.components.includes(component));
  const alive = all.filter(
    (worker) => worker.isRunning && (typeof which !== 'number' || worker === all[which - 1]),
  );
  const start = Math.floor(draw(salt, 'instance') * alive.length);
  const victims = which === 'all' ? alive : alive.slice(start, start + 1);
  await Promise.all(victims.map((worker) => worker.kill(id)));
}
