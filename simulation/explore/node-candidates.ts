import type { ExploredKind } from '../scenario/explored-kinds.js';
import { type Candidate, type CandidateFault, type Circumstances, wholeSystem } from './candidates.js';
import { type Entry, outage } from './catalogue.js';
import type { ComponentProfile } from './system-profile.js';

/** A fault on a node of the cluster. `obstacle` says why it can't be tried. */
export type NodeCandidate = Candidate & { obstacle: string | undefined };

/** The other nodes notice a closed connection at once. It takes them several seconds to give up on one that is silent. */
const lasting = { closed: '2s', silent: '12s' };

type Plan = [kind: ExploredKind, column: string, faults: CandidateFault[], via?: string];

const timed = (entry: Entry): CandidateFault => ({ entry, isTimed: true });

/** The broker names a temporary queue anew in each trial. */
const namedQueuesOf = ({ queues }: ComponentProfile): string[] =>
  [...queues].filter((queue) => !queue.startsWith('amq.'));

/** Kills the node that the component is connected to, and then the node of each queue that it reads. */
function plansAt(profile: ComponentProfile): Plan[] {
  const { name, keys, isProxied } = profile;
  const killAt = (trait: 'publishes' | 'receives', aim: Entry): Plan[] => {
    const entry = { killNode: { connectedTo: name, ...(isProxied && aim) }, for: lasting.closed };
    const fault = isProxied ? { entry, keys: keys.get(trait) } : timed(entry);
    return keys.has(trait) ? [['killNode', `kill its node as it ${trait}`, [fault]]] : [];
  };
  // The failure of a queue's node harms the messages that wait in the queue, and they wait while its consumer is away.
  const meanwhile = (kill: Entry): Entry =>
    isProxied
      ? outage({ component: name }, kill)
      : { together: [{ pause: { component: name, instance: 'all' }, for: '1s' }, kill] };
  return [
    ...killAt('publishes', { before: 'publish' }),
    ...killAt('receives', { after: 'deliver' }),
    ...namedQueuesOf(profile).map((queue): Plan => {
      const kill = { killNode: { leaderOf: queue }, at: '500ms', for: lasting.closed };
      return ['killNode', "kill its queue's node", [timed(meanwhile(kill))], queue];
    }),
  ];
}

/** Each of these reaches every component, so it is tried once. Those that aim take the leader of the last queue. */
function plansForAll(profiles: readonly ComponentProfile[]): Plan[] {
  const queue = profiles.flatMap(namedQueuesOf).at(-1);
  const leader = queue === undefined ? {} : { leaderOf: queue };
  const plan = (kind: ExploredKind, column: string, options: Entry, time?: string): Plan => [
    kind,
    column,
    [timed({ [kind]: options, ...(time && { for: time }) })],
  ];
  return [
    plan('rollingRestart', 'rolling restart', {}),
    plan('partition', 'silent partition', leader, lasting.silent),
    plan('partition', 'partition by resets', { ...leader, how: 'reset' }, lasting.closed),
    plan('pauseNode', 'pause a node', leader, lasting.silent),
    plan('stopNode', 'stop a node', leader, lasting.closed),
    plan('memoryAlarm', 'memory alarm', {}, lasting.closed),
    plan('diskAlarm', 'disk alarm', {}, lasting.closed),
  ];
}

/** The faults on nodes. Each needs a trial of its own. There are none unless the trials run on a private cluster. */
export function nodeCandidatesOf(
  profiles: readonly ComponentProfile[],
  { nodes = 1, skipped, drains, unobserved }: Circumstances,
): NodeCandidate[] {
  if (nodes < 2) return [];
  const candidateOf = (component: string, [kind, column, faults, via]: Plan): NodeCandidate => ({
    name:
      component === wholeSystem ? column : `${column} at ${component}${via === undefined ? '' : ` (${via})`}`,
    component,
    column,
    occasion: kind.endsWith('Alarm') ? 'alarm' : 'node',
    faults,
    together: false,
    isAlone: true,
    obstacle: skipped.get(kind),
  });
  return [
    ...profiles
      .filter(({ name }) => !drains?.has(name) && !unobserved.has(name))
      .flatMap((profile) => plansAt(profile).map((plan) => candidateOf(profile.name, plan))),
    ...plansForAll(profiles).map((plan) => candidateOf(wholeSystem, plan)),
  ];
}
