import { nowMs, sleep, until } from '../../base/clock.js';
import { draw } from '../../base/draw.js';
import type { Observation } from '../../schemas/observation.js';
import { workloadComponent } from '../../schemas/routing.js';
import type { Worker } from '../testbed/fleet/worker.js';
import { component, defineAction, OptionError, type ActivationContext } from './action.js';
import { doseOf } from './dose.js';
import { aimedStep, byAdapters, target } from './on-connections.js';

const victim = {
  type: 'instance',
  description: 'A number from 1, or `all`. By default the seed picks a live one',
} as const;
const grace = {
  type: 'duration',
  default: '10s',
  description: 'How long it may take over its SIGTERM, before a SIGKILL',
} as const;

const workersOf = ({ testbed }: ActivationContext, name: string): Worker[] =>
  testbed.fleet.workers.filter((worker) => worker.components.includes(name));

function victimsOf(stage: ActivationContext, name: string, which: number | string | undefined): Worker[] {
  const wanted = which === 'all' ? null : stage.instanceNamed(name, which);
  const alive = workersOf(stage, name).filter(
    ({ isRunning, instance }) => isRunning && (wanted ?? instance) === instance,
  );
  if (alive.length === 0) stage.missed(`${wanted ?? name} was not running`);
  const start = Math.floor(draw(stage.salt, 'instance') * alive.length);
  return which === 'all' ? alive : alive.slice(start, start + 1);
}

async function killNow(
  stage: ActivationContext,
  name: string,
  which: number | string | undefined,
): Promise<void> {
  await Promise.all(victimsOf(stage, name, which).map((worker) => worker.kill(stage.id)));
}

export const kill = defineAction({
  description:
    "SIGKILL to an instance's process group. It has fired only if that instance's connections close",
  options: { component, instance: victim, after: aimedStep },
  plan({ component: name, instance, after }) {
    if (after && instance !== undefined)
      throw new OptionError('With after, the event decides which instance dies.');
    if (!after)
      return {
        demands: 'processes',
        label: name,
        timing: 'moment',
        start: (stage) => killNow(stage, name, instance),
      };
    return {
      demands: 'processes',
      label: `${name} after ${after}`,
      timing: 'events',
      isReproducible: (keysAreKnown) => keysAreKnown,
      start: (stage) =>
        stage.order({
          components: stage.componentsNamed(name),
          step: after,
          ...doseOf({ count: 1 }, stage.salt, stage.keys),
        }),
    };
  },
});

/** Those that send events and get none; or else those that get them from the workload, or from a program with no adapter. */
function sourcesSoFar(stage: ActivationContext): string[] {
  const { senders, receivers, next } = stage.testbed.monitor.ledger.flow;
  const isFed = (name: string): boolean =>
    [...next].some(([from, to]) => from !== workloadComponent && from !== name && to.has(name));
  const candidates = [
    [...senders].filter((name) => !receivers.has(name)),
    [...(next.get(workloadComponent) ?? [])],
    [...receivers].filter((name) => !isFed(name)),
  ];
  return (
    candidates
      .map((names) => names.filter((name) => workersOf(stage, name).length > 0).sort())
      .find((names) => names.length > 0) ?? []
  );
}

export const killSource = defineAction({
  description:
    'Kills an instance of each source: a component that sends events and gets none, or else the first to get them. It waits until traffic shows one',
  options: { instance: victim },
  plan: ({ instance }) => ({
    demands: 'processes',
    label: '',
    timing: 'moment',
    async start(stage) {
      const isOver = (): boolean => stage.ending.aborted || stage.trafficEnd.aborted;
      await until(() => sourcesSoFar(stage).length > 0 || isOver(), { timeoutMs: Infinity });
      const sources = sourcesSoFar(stage);
      if (sources.length === 0) stage.missed('no source was seen');
      const victims = new Set(sources.flatMap((name) => victimsOf(stage, name, instance)));
      await Promise.all([...victims].map((worker) => worker.kill(stage.id)));
    },
  }),
});

export const stop = defineAction({
  description:
    'SIGTERM, as in a deployment. The report says how long it took, and its losses have the cause `stop`',
  options: { component, instance: victim, grace },
  plan: ({ component: name, instance, grace: graceMs }) => ({
    demands: 'processes',
    label: name,
    timing: 'moment',
    async start(stage) {
      await Promise.all(
        victimsOf(stage, name, instance).map((worker) => worker.terminate(stage.id, graceMs)),
      );
    },
  }),
});

/** The probe hears no command while it blocks, so healing can only wait for it. */
async function pauseByProbe(
  stage: ActivationContext,
  name: string,
  instance: number | string | undefined,
): Promise<void> {
  const { monitor, blockedUntilMs, signal } = stage.testbed;
  const delayMs = stage.forMs ?? 0;
  let untilMs = 0;
  const listen = (rows: readonly Observation[], batch: { instance: string }): void => {
    if (rows.some(({ fault }) => fault === stage.id))
      blockedUntilMs.set(batch.instance, (untilMs = nowMs() + delayMs + 120));
  };
  monitor.rowListeners.add(listen);
  stage.onHeal(async () => {
    monitor.rowListeners.delete(listen);
    await sleep(untilMs - nowMs(), signal).catch(() => {});
  });
  await byAdapters({ component: name, instance }, 'state', { delayMs }).start(stage);
}

export const pause = defineAction({
  description:
    'SIGSTOP, and SIGCONT when it is healed. In a system that is already running, the probe of each instance blocks its process, `for` at most 10 s',
  options: { component, instance: victim },
  plan: ({ component: name, instance }) => ({
    label: name,
    timing: 'state',
    holdsMs: Infinity,
    async start(stage) {
      if (stage.testbed.isAttached)
        return pauseByProbe(stage, name, instance === 'all' ? undefined : instance);
      for (const worker of victimsOf(stage, name, instance)) {
        const resume = await worker.pause();
        if (!resume) return stage.failed(`the signal command of ${worker.instance} failed`);
        stage.onHeal(resume);
        stage.fired({ detail: worker.instance, component: name });
      }
    },
  }),
});

export const scale = defineAction({
  description:
    'Starts or stops instances until there are that many. Healing brings back the number that there was; extra ones with no `for` stay to the end',
  options: {
    component,
    instances: { type: 'integer', required: true, min: 0, max: 200, description: 'How many' },
    grace,
  },
  plan: ({ component: name, instances, grace: graceMs }) => ({
    demands: 'processes',
    label: `${name} to ${instances}`,
    timing: 'state',
    holdsMs: Infinity,
    mostInstances: instances,
    async start(stage) {
      const workers = workersOf(stage, name);
      const isWanted = ({ state }: Worker): boolean => state !== 'spare' && state !== 'over';
      const before = workers.filter(isWanted).length;
      async function scaleTo(count: number): Promise<void> {
        const wanted = workers.filter(isWanted);
        const idle = workers.filter((worker) => !isWanted(worker));
        for (const worker of idle.slice(0, Math.max(0, count - wanted.length))) worker.start();
        await Promise.all(wanted.slice(count).map((worker) => worker.retire(stage.id, graceMs)));
      }
      if (instances > workers.length) return stage.failed(`there is room for ${workers.length}`);
      if (before === instances) return stage.missed(`it had ${instances} already`);
      stage.onHeal((isFinal) =>
        isFinal && (before < instances || stage.testbed.signal.aborted) ? undefined : scaleTo(before),
      );
      const atMs = nowMs();
      const added = workers.filter((worker) => !isWanted(worker)).slice(0, Math.max(0, instances - before));
      await scaleTo(instances);
      const isUp = ({ state }: Worker): boolean => state === 'ready';
      const timeoutMs = added[0]?.spec.readyWithin ?? 0;
      await until(() => added.every((worker) => isUp(worker) || !worker.isRunning) || stage.ending.aborted, {
        timeoutMs,
      });
      if (added.every(isUp)) stage.fired({ detail: `from ${before}`, atMs });
      else
        stage.failed(
          `${added
            .filter((worker) => !isUp(worker))
            .map((worker) => worker.instance)
            .join(', ')} did not become ready`,
        );
    },
  }),
});

export const isolate = defineAction({
  description:
    'The component gets and sends nothing, while its process and the other components in it go on. Healing lets through what waited',
  options: target,
  plan: (fields) => ({
    ...byAdapters(fields, 'events'),
    holdsMs: Infinity,
    start: (stage) =>
      stage.order({
        components: [fields.component],
        instance: stage.instanceNamed(fields.component, fields.instance),
        step: null,
      }),
  }),
});

export const skewClock = defineAction({
  description: '`Date` is off in the whole process, until it is healed. It needs the probe',
  options: { ...target, by: { type: 'offset', required: true, description: 'Such as `+5s` or `-2min`' } },
  plan({ by, ...fields }) {
    if (by === 0) throw new OptionError('A skew of 0 would change nothing.');
    return {
      ...byAdapters(fields, 'state', { offsetMs: by }),
      holdsMs: 0,
      needs: { component: fields.component, adapter: 'probe' },
    };
  },
});
