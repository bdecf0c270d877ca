import { type Delivery, endOf, has, type Publish, startOf } from '../../ledger/steps.js';
import type { Trail } from '../../ledger/trail.js';
import { workloadComponent } from '../../schemas/routing.js';
import { addTo, byText } from '../../schemas/sets.js';
import { openRecording } from '../report/open-recording.js';
import { readManifest } from '../run/recording.js';

/** What a component was seen to do. */
export interface Site {
  name: string;
  /** For each habit, the lifecycles in which it showed. */
  keys: Map<Habit, Set<string>>;
  /** By sender, the lifecycles that it got. */
  inputs: Map<string, Set<string>>;
  queues: Set<string>;
  isProxied: boolean;
}

export type Habit =
  | 'receives'
  | 'acks'
  | 'autoAcks'
  | 'acksEarly'
  | 'joins'
  | 'publishes'
  | 'confirms'
  | 'trusts'
  | 'getsAgain'
  | 'getsTwice';

function habitsIn(step: Delivery | Publish, trail: Trail): Partial<Record<Habit, boolean>> {
  if (step.type === 'publish')
    return { publishes: true, confirms: has(step, 'confirming'), trusts: !has(step, 'confirming') };
  const others = trail.deliveries.filter((other) => other !== step && other.component === step.component);
  const acks = step.settled === 'acked' && !has(step, 'autoAck');
  return {
    receives: true,
    acks,
    autoAcks: has(step, 'autoAck'),
    acksEarly: acks && trail.publishesOf(step).some((publish) => startOf(publish) > endOf(step)),
    joins: others.some(({ from, queue }) => from !== step.from || queue !== step.queue),
    getsAgain: has(step, 'redelivered'),
    getsTwice:
      !has(step, 'redelivered') &&
      others.some((other) => other.from === step.from && !has(other, 'redelivered')),
  };
}

/** The components of a recording's causal graphs, along the flow. */
export async function terrainOf(folder: string): Promise<Site[]> {
  const manifest = readManifest(folder);
  const judge = await openRecording(folder, manifest, { upsets: manifest.upsets });
  const sites = new Map<string, Site>();
  for (const [key, { trail }] of judge.judgements()) {
    for (const step of trail.steps.filter(({ component }) => component !== workloadComponent)) {
      const name = step.component;
      const site: Site = sites.get(name) ?? {
        name,
        keys: new Map(),
        inputs: new Map(),
        queues: new Set(),
        isProxied: has(step, 'wire'),
      };
      sites.set(name, site);
      for (const [habit, shows] of Object.entries(habitsIn(step, trail)))
        if (shows) addTo(site.keys, habit as Habit, key);
      if (step.type === 'delivery') addTo(site.inputs, step.from, key);
      if (step.type === 'delivery') site.queues.add(step.queue);
    }
  }
  const { survey } = judge;
  return [...sites.values()].sort(
    (a, b) => survey.depthOf(a.name) - survey.depthOf(b.name) || byText(a.name, b.name),
  );
}
