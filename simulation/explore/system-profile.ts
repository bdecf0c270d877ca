import { type Delivery, endOf, has, type Publish, startOf } from '../../ledger/fold/steps.js';
import type { Trail } from '../../ledger/fold/trail.js';
import { messageId } from '../../schemas/origin.js';
import { workloadComponent } from '../../schemas/routing.js';
import { addTo, byText } from '../../base/sets.js';
import { openRecording } from '../analysis/measures/open-recording.js';
import { readManifest } from '../recording/recording.js';

/** What a component was seen to do. */
export interface ComponentProfile {
  name: string;
  /** For each habit, the lifecycles in which it showed. */
  keys: Map<Trait, Set<string>>;
  /** By sender, the lifecycles that it got. */
  inputs: Map<string, Set<string>>;
  queues: Set<string>;
  isProxied: boolean;
}

export type Trait =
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

const leastWorkMs = 0.5;

function habitsIn(step: Delivery | Publish, trail: Trail, lingers: boolean): Partial<Record<Trait, boolean>> {
  if (step.type === 'publish')
    return { publishes: true, confirms: has(step, 'confirming'), trusts: !has(step, 'confirming') };
  const others = trail.deliveries.filter((other) => other !== step && other.component === step.component);
  const acks = step.settled === 'acked' && !has(step, 'autoAck');
  return {
    receives: true,
    acks,
    autoAcks: has(step, 'autoAck'),
    acksEarly: acks && (lingers || trail.publishesOf(step).some((publish) => startOf(publish) > endOf(step))),
    joins: others.some(({ from, queue }) => from !== step.from || queue !== step.queue),
    getsAgain: has(step, 'redelivered'),
    getsTwice:
      !has(step, 'redelivered') &&
      others.some((other) => other.from === step.from && !has(other, 'redelivered')),
  };
}

/** The components of a recording's causal graphs, along the flow. */
export async function systemProfileOf(folder: string): Promise<ComponentProfile[]> {
  const manifest = readManifest(folder);
  const ackedAtMs = new Map<string, number>();
  /** By component, the deliveries at which the probe saw work go on after the ack, less those at which it did not. */
  const lingering = new Map<string, number>();
  const judge = await openRecording(folder, manifest, {
    disruptions: manifest.upsets,
    onRows(rows, { incarnation }) {
      for (const { kind, subject, timeMs, component } of rows) {
        const id = messageId(incarnation, subject);
        if (kind === 'acked') ackedAtMs.set(id, timeMs);
        if (kind === 'finished')
          lingering.set(
            component,
            (lingering.get(component) ?? 0) + (timeMs - (ackedAtMs.get(id) ?? timeMs) > leastWorkMs ? 1 : -1),
          );
      }
    },
  });
  const sites = new Map<string, ComponentProfile>();
  for (const [key, { trail }] of judge.judgements()) {
    for (const step of trail.steps.filter(({ component }) => component !== workloadComponent)) {
      const name = step.component;
      const site: ComponentProfile = sites.get(name) ?? {
        name,
        keys: new Map(),
        inputs: new Map(),
        queues: new Set(),
        isProxied: has(step, 'wire'),
      };
      sites.set(name, site);
      for (const [habit, shows] of Object.entries(habitsIn(step, trail, (lingering.get(name) ?? 0) > 0)))
        if (shows) addTo(site.keys, habit as Trait, key);
      if (step.type === 'delivery') addTo(site.inputs, step.from, key);
      if (step.type === 'delivery') site.queues.add(step.queue);
    }
  }
  const { context } = judge;
  return [...sites.values()].sort(
    (a, b) => context.depthOf(a.name) - context.depthOf(b.name) || byText(a.name, b.name),
  );
}
