import { nowMs, until } from '../../../base/clock.js';
import { defineAction } from '../core/action.js';
import type { Instance } from '../core/ports.js';
import { componentOption } from '../core/target.js';
import { graceOption } from './victims.js';

const isInService = ({ state }: Instance): boolean => state !== 'spare' && state !== 'over';
const isReady = ({ state }: Instance): boolean => state === 'ready';

export const scale = defineAction({
  description: 'Starts or stops instances until the given number is running',
  options: {
    component: componentOption,
    instances: { type: 'integer', required: true, min: 0, max: 200, description: 'How many' },
    grace: graceOption,
  },
  plan: ({ component: name, instances, grace: graceMs }) => ({
    demands: 'processes',
    label: `${name} to ${instances}`,
    timing: 'state',
    holdsMs: Infinity,
    mostInstances: instances,
    async start(activation, { processes }) {
      const all = processes.instancesOf(name);
      const before = all.filter(isInService).length;
      /** Returns the instances that it has started. */
      async function scaleTo(count: number): Promise<Instance[]> {
        const inService = all.filter(isInService);
        const added = all
          .filter((each) => !isInService(each))
          .slice(0, Math.max(0, count - inService.length));
        for (const each of added) each.start();
        await Promise.all(inService.slice(count).map((each) => each.retire(activation.id, graceMs)));
        return added;
      }
      if (instances > all.length) return activation.failed(`there is room for ${all.length}`);
      if (before === instances) return activation.missed(`it had ${instances} already`);
      // At the end of a run, missing instances come back to work off the backlog. Extra ones stay, as stopping them could lose events.
      activation.onHeal((isFinal) =>
        isFinal && (before < instances || activation.interruption.aborted) ? undefined : scaleTo(before),
      );
      const atMs = nowMs();
      const added = await scaleTo(instances);
      await until(
        () => added.every((each) => isReady(each) || !each.isRunning) || activation.ending.aborted,
        {
          timeoutMs: added[0]?.spec.readyWithin ?? 0,
        },
      );
      const late = added.filter((each) => !isReady(each)).map(({ instance }) => instance);
      if (late.length === 0) activation.fired({ detail: `from ${before}`, atMs });
      else activation.failed(`${late.join(', ')} did not become ready`);
    },
  }),
});
