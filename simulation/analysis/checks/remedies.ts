// A remedy is a line that the user can add to the scenario to settle a doubt. These are the ones that several doubts share.
import type { Manifest, WrittenStore } from '../../recording/manifest.js';
import type { Remedy } from '../../recording/report.js';

const duration = (ms: number): string => `${Math.ceil(ms / 1000)}s`;

export const effects: Remedy = {
  purpose: 'Let the store say what was finished',
  under: 'lifecycle',
  line: 'effects: YOUR COMMAND # prints the stored keys, one a line',
};

export const eachPart: Remedy = {
  purpose: 'Let the store say which parts were finished',
  under: 'lifecycle',
  line: 'effects: YOUR COMMAND # prints a line for each stored part: the key, a tab, and the name of the part',
};

export const accepted: Remedy = {
  purpose: 'Say which events the source took on',
  under: 'lifecycle',
  line: 'accepted: YOUR COMMAND # prints their keys, one a line',
};

export const namedParts = (end: string): Remedy => ({
  purpose: 'Say how many parts an event has, or have effects print each key with a tab and its part',
  under: 'lifecycle.endsAt',
  line: `- { component: ${end}, parts: size(body.items) } # or a number`,
});

export const parked = (queue: string | undefined): Remedy => ({
  purpose: 'List the queues that mean failure',
  under: 'lifecycle',
  line:
    queue === undefined
      ? 'parked: [] # or their names'
      : `parked: [${JSON.stringify(queue)}] # or [], if none does`,
});

export const longerDrain = ({ rules, runTimeMs }: Manifest): Remedy => ({
  purpose: 'Wait longer for the system to come to rest',
  under: 'lifecycle',
  line: `drain: ${duration(Math.max(120_000, 2 * (runTimeMs + rules.withinMs)))}`,
});

export const longerWithin = ({ rules }: Manifest): Remedy => ({
  purpose: 'Let the system stand still for longer',
  under: 'lifecycle',
  line: `within: ${duration(Math.max(5000, 3 * rules.withinMs))}`,
});

export function shorterHold({ runTimeMs }: Manifest): Remedy {
  const quarterOfRunMs = Math.ceil(runTimeMs / 400) * 100;
  return {
    purpose: 'Let the events go while the other faults are still on',
    under: 'the fault that holds events up',
    line: `for: ${quarterOfRunMs}ms`,
  };
}

/** Takes the sender and the receiver of a hop together, because both must find the key in the same place. */
export const keyOf = (components: readonly string[], field = 'body.YOUR_FIELD'): Remedy => ({
  purpose: `Say where the messages of ${components.join(' and ')} have their key`,
  under: 'lifecycle',
  line: `keys: { components: { ${components.map((name) => `${name}: '${field}'`).join(', ')} } }`,
});

export const validity: Remedy = {
  purpose: 'Say what a correct result looks like, in an expression that can be evaluated on every message',
  under: 'lifecycle',
  line: 'valid: has(body.YOUR_FIELD) && body.YOUR_FIELD > 0',
};

export const ownEffects = (end: string): Remedy => ({
  purpose: 'Give each end its own store',
  under: 'lifecycle.endsAt',
  line: `- { component: ${end}, effects: YOUR COMMAND } # prints the keys that ${end} stored`,
});

export const lateAcks = (end: string): Remedy => ({
  purpose: `Or, only if ${end} acks after its work is stored`,
  under: `system.components.${end}`,
  line: 'acks: late',
});

export function byCommand({ ends, command }: WrittenStore, { rules }: Manifest): Remedy {
  const purpose = 'Read the store itself, with a command that prints its keys';
  const value = `'${command.replaceAll("'", "''")}'`;
  const [end] = ends;
  if (end !== undefined && rules.endsAt.flat().length > ends.length)
    return { purpose, under: 'lifecycle.endsAt', line: `- { component: ${end}, effects: ${value} }` };
  return { purpose, under: 'lifecycle', line: `${end === undefined ? 'accepted' : 'effects'}: ${command}` };
}
