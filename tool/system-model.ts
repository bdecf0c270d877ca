import type { Tally } from '../ledger/outcome.js';
import type { Constraint, Sample } from '../runtime/constraints/variables.js';
import { decode, encode } from '../schemas/codec.js';
import type { Heartbeat, Mutation, ObservationBatch } from '../schemas/generated.js';
import type { Observation } from '../schemas/observation.js';
import type { Scope } from '../schemas/routing.js';
import { ConstraintWatch } from './constraint-watch.js';
import { LiveLedger, type LiveLedgerSettings } from './live-ledger.js';
import { Liveness, type LivenessSettings } from './liveness.js';
import { type ElementChange, Snapshot } from './snapshot.js';

export type ModelSettings = LivenessSettings & LiveLedgerSettings;

const classes = ['Component', 'Instance', 'Channel', 'Rules', 'Violation'] as const;

function classNamed(name: string): (typeof classes)[number] {
  const known = classes.find((candidate) => candidate === name);
  if (!known) throw new Error(`there is no class ${JSON.stringify(name)}`);
  return known;
}

/** All that the Tool knows of one version of one system, in one run or outside any. */
export class SystemModel {
  readonly scope: Scope;
  readonly ledger: LiveLedger;
  readonly liveness: Liveness;
  readonly constraints: ConstraintWatch;
  heardAtMs = 0;
  readonly #snapshot: Snapshot;

  constructor(
    scope: Scope,
    settings: ModelSettings,
    constraints: readonly Constraint[],
    onChange: (change: ElementChange) => void,
  ) {
    this.scope = scope;
    this.#snapshot = new Snapshot(onChange);
    this.liveness = new Liveness(this.#snapshot, settings);
    this.ledger = new LiveLedger(settings);
    this.constraints = new ConstraintWatch(this.#snapshot, constraints);
  }

  /** Throws on an unknown class, or a payload that doesn't fit it. */
  mutate(mutation: Mutation): void {
    const name = classNamed(mutation.class);
    if (mutation.op !== 'remove') decode(name, mutation.payload);
    if (this.#snapshot.apply(mutation, 'mutation') && name === 'Rules' && mutation.op !== 'remove') {
      this.ledger.rules = decode(name, mutation.payload);
    }
  }

  beat(heartbeat: Heartbeat, nowMs: number): void {
    this.liveness.beat(heartbeat, nowMs);
    this.ledger.heard(heartbeat, nowMs);
    this.constraints.gauges.hear(heartbeat);
  }

  check(queues: Sample['queues'], nowMs: number): void {
    const { ledger } = this;
    this.constraints.check(this.liveness.heartbeats, () => ({
      timeMs: nowMs,
      queues,
      lifecycles: ledger.lifecycles,
      latency: ledger.latency.at(nowMs),
    }));
  }

  observe(batch: ObservationBatch, nowMs: number): Observation[] {
    const rows = this.ledger.add(batch, nowMs);
    this.constraints.gauges.take(batch, rows, nowMs);
    for (const { kind, peer: from, component: to, queue } of rows) {
      if (kind !== 'received' || from === '') continue;
      const id = JSON.stringify([from, queue, to]);
      if (this.#snapshot.has('Channel', id)) continue;
      this.#snapshot.derive('Channel', id, encode('Channel', { from, to, queue }), 'observation');
    }
    if (batch.ending) this.liveness.depart(batch.incarnation);
    return rows;
  }

  get alive(): string[] {
    return this.liveness.heartbeats.map((heartbeat) => heartbeat.incarnation);
  }

  elementsOf<Name extends (typeof classes)[number]>(name: Name): ReturnType<typeof decode<Name>>[] {
    return [...this.#snapshot.elements()].flatMap((element) =>
      element.class === name ? [decode(name, element.payload)] : [],
    );
  }

  tally(): Tally {
    return this.ledger.tally(this.alive);
  }
}
