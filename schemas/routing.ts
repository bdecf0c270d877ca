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

/** The system and the run that a message is about. Most of EventSim's records begin with these fields. */
export interface Scope {
  system: string;
  systemVersion: string;
  run: string;
}

/** Escapes a user's name for use as one word of a routing key, in which `.`, `*` and `#` have special meanings. */
const topicWord = (text: string): string =>
  text.replace(/[%.*#]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);

export function routingKey(scope: Scope, rest: string): string {
  return `${topicWord(scope.system)}.${topicWord(scope.systemVersion)}.${rest}`;
}

/**
 * The queue in which an adapter gets its commands. It is exclusive, so it exists only while the adapter is
 * connected.
 */
export const controlQueue = (incarnation: string): string => `eventsim.control.${incarnation}`;

/**
 * The incarnation id of a process behind the proxy. The run and the proxy each count how often an instance has
 * started, so both can work out the same id.
 */
export const proxiedIncarnation = (run: string, instance: string, start: number): string =>
  createHash('sha256')
    .update(JSON.stringify([run, instance, start]))
    .digest('hex')
    .slice(0, 16);

/** The component name under which the run publishes the events of its workload. */
export const workloadComponent = 'workload';

/** The component name under which a run observes a shovel of its definitions file. */
export const shovelComponent = (name: string): string => `shovel:${name}`;

export const isShovel = (component: string): boolean => component.startsWith(shovelComponent(''));

/** The component name under which a `traffic` fault publishes its extra messages. */
export const trafficComponent = '(traffic)';

/** An adapter's refusal starts with these words if the command's lease had already run out when it arrived. */
export const staleRefusal = 'the command is stale';
