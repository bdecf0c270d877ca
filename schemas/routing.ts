import { createHash } from 'node:crypto';

export const exchanges = {
  mutations: 'eventsim.mutations',
  heartbeats: 'eventsim.heartbeats',
  changes: 'eventsim.changes',
  control: 'eventsim.control',
  situations: 'eventsim.situations',
  partitions: 'eventsim.partitions',
} as const;

export const deadLetterQueue = 'eventsim.dead-letters';

/** What every message of ours says about where it belongs. */
export interface Scope {
  system: string;
  systemVersion: string;
  run: string;
}

/** Dots and wildcards in a user's name must not act as such in a topic. */
export const topicWord = (text: string): string =>
  text.replace(/[%.*#]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);

export function routingKey(scope: Scope, rest: string): string {
  return `${topicWord(scope.system)}.${topicWord(scope.systemVersion)}.${rest}`;
}

/** Exclusive to the adapter's connection, so it exists exactly as long as that connection. */
export const controlQueue = (incarnation: string): string => `eventsim.control.${incarnation}`;

/** A run and its proxy both count the starts of an instance, and so agree on its incarnations. */
export const proxiedIncarnation = (run: string, instance: string, start: number): string =>
  createHash('sha256')
    .update(JSON.stringify([run, instance, start]))
    .digest('hex')
    .slice(0, 16);

/** The name under which the Simulation's own publishes appear. */
export const workloadComponent = 'workload';

/** The sender that the messages of a `traffic` fault name. */
export const trafficComponent = '(traffic)';

/** How the refusal of a command begins when its lease had run out before it came. */
export const staleRefusal = 'the command is stale';
