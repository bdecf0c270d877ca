import { type Delivery, endOf, has, type Publish, startOf } from '../../ledger/fold/steps.js';
import type { Trail } from '../../ledger/fold/trail.js';
import { messageId } from '../../schemas/origin.js';
import { isShovel, workloadComponent } from '../../schemas/routing.js';
import { addTo, byText } from '../../base/sets.js';
import { openRecording } from '../analysis/measures/open-recording.js';
import { readManifest } from '../recording/recording.js';
import type { Report } from '../recording/report.js';
import type { SystemSpec } from '../scenario/system-section.js';

/** What a component was seen to do in a run. The explorer aims its faults by this. */
export interface ComponentProfile {
  name: string;
  /** For each trait, the keys of the lifecycles in which the component showed it. */
  keys: Map<Trait, Set<string>>;
  /** For each sender, the keys of the lifecycles that the component got from it. */
  inputs: Map<string, Set<string>>;
  queues: Set<string>;
  /** The dependencies that it connected to. */
  dependencies: Set<string>;
  /** For each dependency whose calls the proxy reads, the keys of the lifecycles that the component wrote there. */
  calls: Map<string, Set<string>>;
  isProxied: boolean;
}

/**
 * Something that a component does with an event. It `commits` to a database, `requests` of an HTTP service, and `calls` either.
 * It `hasSender` if it gets events from another component, and `isActive` if it does anything at all.
 */
export type Trait =
  | 'receives'
  | 'acks'
  | 'autoAcks'
  | 'acksEarly'
  | 'joins'
  | 'publishes'
  | 'confirms'
  | 'skipsConfirms'
  | 'usesBroker'
  | 'hasSender'
  | 'commits'
  | 'requests'
  | 'calls'
  | 'connects'
  | 'isActive';

/** A handler that ends later than this after its ack was still working when it acked. */
const minWorkMs = 0.5;

function traitsIn(
  step: Delivery | Publish,
  trail: Trail,
  worksAfterAck: boolean,
): Partial<Record<Trait, boolean>> {
  if (step.type === 'publish')
    return { publishes: true, confirms: has(step, 'confirming'), skipsConfirms: !has(step, 'confirming') };
  const others = trail.deliveries.filter((other) => other !== step && other.component === step.component);
  const acks = step.settled === 'acked' && !has(step, 'autoAck');
  return {
    receives: true,
    acks,
    autoAcks: has(step, 'autoAck'),
    acksEarly:
      acks && (worksAfterAck || trail.publishesOf(step).some((publish) => startOf(publish) > endOf(step))),
    joins: others.some(({ from, queue }) => from !== step.from || queue !== step.queue),
    hasSender: step.from !== '' && step.from !== workloadComponent,
  };
}

/** Profiles each component of a recorded run, upstream ones first. */
export async function systemProfileOf(
  { recording: folder, dependencies = [] }: Report,
  system: SystemSpec,
): Promise<ComponentProfile[]> {
  const manifest = readManifest(folder);
  const ackedAtMs = new Map<string, number>();
  /**
   * For each component, the deliveries at which the probe saw work go on after the ack, minus those at which it did
   * not.
   */
  const workAfterAck = new Map<string, number>();
  const judge = await openRecording(folder, manifest, {
    disruptions: manifest.upsets,
    onRows(rows, { incarnation }) {
      for (const { kind, subject, timeMs, component } of rows) {
        const id = messageId(incarnation, subject);
        if (kind === 'acked') ackedAtMs.set(id, timeMs);
        if (kind === 'finished')
          workAfterAck.set(
            component,
            (workAfterAck.get(component) ?? 0) +
              (timeMs - (ackedAtMs.get(id) ?? timeMs) > minWorkMs ? 1 : -1),
          );
      }
    },
  });
  const profiles = new Map<string, ComponentProfile>();
  const { context } = judge;
  function profileOf(name: string, key: string, traits: Partial<Record<Trait, boolean>>): ComponentProfile {
    const own = new Set(
      dependencies.flatMap(({ component, dependency }) => (component === name ? dependency : [])),
    );
    const profile: ComponentProfile = profiles.get(name) ?? {
      name,
      keys: new Map(),
      inputs: new Map(),
      queues: new Set(),
      dependencies: own,
      calls: new Map(),
      isProxied: isShovel(name) || system.components[name]?.adapter === 'proxy',
    };
    profiles.set(name, profile);
    for (const [trait, shows] of Object.entries({ ...traits, isActive: true, connects: own.size > 0 }))
      if (shows) addTo(profile.keys, trait as Trait, key);
    return profile;
  }
  for (const [key, { trail }] of judge.judgements()) {
    for (const step of trail.steps.filter(({ component }) => component !== workloadComponent)) {
      const traits = traitsIn(step, trail, (workAfterAck.get(step.component) ?? 0) > 0);
      const profile = profileOf(step.component, key, { ...traits, usesBroker: true });
      if (step.type === 'delivery') addTo(profile.inputs, step.from, key);
      if (step.type === 'delivery') profile.queues.add(step.queue);
    }
    for (const { component, dependency } of context.callsOf(key).filter(({ kind }) => kind !== 'read')) {
      const requests = system.dependencies[dependency]?.protocol === 'http';
      addTo(profileOf(component, key, { calls: true, requests, commits: !requests }).calls, dependency, key);
    }
  }
  return [...profiles.values()].sort(
    (a, b) => context.depthOf(a.name) - context.depthOf(b.name) || byText(a.name, b.name),
  );
}
