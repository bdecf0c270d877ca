import { until } from '../../../base/clock.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { defineAction } from '../core/action.js';
import type { Observed, Processes } from '../core/ports.js';
import { victimOption, victimsOf } from './victims.js';

/**
 * The sources are the components that send events and receive none. If there are none, they are the first to receive
 * events: from the workload, or else from a program that has no adapter.
 */
function sourcesSoFar({ flow }: Observed, processes: Processes): string[] {
  const { senders, receivers, next } = flow;
  const isFed = (name: string): boolean =>
    [...next].some(([from, to]) => from !== workloadComponent && from !== name && to.has(name));
  const candidates = [
    [...senders].filter((name) => !receivers.has(name)),
    [...(next.get(workloadComponent) ?? [])],
    [...receivers].filter((name) => !isFed(name)),
  ];
  return (
    candidates
      .map((names) => names.filter((name) => processes.instancesOf(name).length > 0).sort())
      .find((names) => names.length > 0) ?? []
  );
}

export const killSource = defineAction({
  description: 'Kills an instance of each component at which events enter',
  options: { instance: victimOption },
  plan: ({ instance }) => ({
    demands: 'processes',
    label: '',
    timing: 'moment',
    async start(activation, { processes, observed }) {
      const isOver = (): boolean => activation.ending.aborted || activation.trafficEnd.aborted;
      await until(() => sourcesSoFar(observed, processes).length > 0 || isOver(), { timeoutMs: Infinity });
      const sources = sourcesSoFar(observed, processes);
      if (sources.length === 0) activation.missed('no source was seen');
      const victims = new Set(sources.flatMap((name) => victimsOf(activation, processes, name, instance)));
      await Promise.all([...victims].map((victim) => victim.kill(activation.id)));
    },
  }),
});
