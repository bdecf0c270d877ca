import { mayUsePort } from '../scenario/compose-references.js';
import type { Scenario } from '../scenario/scenario.js';
import { storesOf } from '../scenario/lifecycle-section.js';

/** Says what two trials of this scenario would have to share. Undefined if the scenario shows nothing of that kind. */
export function sharedBy(scenario: Scenario, brokerUrl: string): string | undefined {
  const { system, workload, lifecycle } = scenario;
  const components = Object.values(system.components);
  const commands = [
    system.setup,
    lifecycle.accepted,
    ...storesOf(lifecycle).stores.flatMap(({ sources }) => sources),
  ];
  if (brokerUrl !== '') return 'the broker that you named';
  // Each trial has its own copy of a service.
  if (Object.values(system.dependencies).some(({ service }) => !service)) return 'the dependencies';
  if (system.compose && mayUsePort(scenario)) return 'the ports that the compose file publishes';
  const hasPort = components.some(
    ({ listen, ready }) => listen !== undefined || ready.by === 'http' || ready.by === 'port',
  );
  if (hasPort || system.listen !== undefined || workload?.to.http !== undefined) return 'a port';
  return commands.some((command) => typeof command === 'string' && !command.includes('EVENTSIM_SCRATCH'))
    ? 'a store outside $EVENTSIM_SCRATCH'
    : undefined;
}

/**
 * Keeps up to `jobs` tasks running, until `next` has none and all have ended. A task may give `next` more. After an error it
 * starts no other, and throws when the running ones have ended.
 */
export async function sideBySide(
  jobs: number,
  next: (isIdle: boolean) => (() => Promise<void>) | undefined,
): Promise<void> {
  const running = new Set<Promise<unknown>>();
  const errors: unknown[] = [];
  for (;;) {
    const task = errors.length === 0 && running.size < jobs ? next(running.size === 0) : undefined;
    if (task) {
      const done: Promise<unknown> = task()
        .catch((error: unknown) => errors.push(error))
        .finally(() => running.delete(done));
      running.add(done);
    } else if (running.size > 0) await Promise.race(running);
    else if (errors.length > 0) throw errors[0];
    else return;
  }
}
