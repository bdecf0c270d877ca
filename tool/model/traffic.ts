import { Flag, type Kind, type Observation } from '../../schemas/observation.js';

export const handlingBoundsS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10];

export interface ComponentTraffic {
  kinds: Map<Kind, number>;
  /** How many deliveries it had from each sender. */
  senders: Map<string, number>;
  /** A histogram of handling times, with a bucket for each of `handlingBoundsS` and a last one for anything slower. */
  handling: number[];
  handlingSumS: number;
  heardAtMs: number;
}

const maxComponents = 2000;
const maxSenders = 200;
const forgetAfterMs = 600_000;

/** Counts the messages of each component of one system. It forgets a component that has been down for ten minutes. */
export class Traffic {
  readonly components = new Map<string, ComponentTraffic>();

  take(rows: readonly Observation[], nowMs: number): void {
    let [name, own]: [string, ComponentTraffic | undefined] = ['', undefined];
    for (const { component, kind, peer, flags, ageUs } of rows) {
      if (!own || component !== name) (own = this.#of((name = component))).heardAtMs = nowMs;
      own.kinds.set(kind, (own.kinds.get(kind) ?? 0) + 1);
      if (
        kind === 'received' &&
        peer !== '' &&
        !(flags & Flag.withheld) &&
        (own.senders.size < maxSenders || own.senders.has(peer))
      )
        own.senders.set(peer, (own.senders.get(peer) ?? 0) + 1);
      if (!(flags & Flag.closed)) continue;
      let bucket = 0;
      while (ageUs / 1e6 > (handlingBoundsS[bucket] ?? Infinity)) bucket++;
      own.handling[bucket] = (own.handling[bucket] ?? 0) + 1;
      own.handlingSumS += ageUs / 1e6;
    }
  }

  /** Notes components that are at work, though none of their messages may be counted here. */
  hear(components: readonly string[], nowMs: number): void {
    for (const component of components) this.#of(component).heardAtMs = nowMs;
  }

  sweep(alive: ReadonlySet<string>, nowMs: number): void {
    for (const [name, { heardAtMs }] of this.components)
      if (nowMs - heardAtMs > forgetAfterMs && !alive.has(name)) this.components.delete(name);
  }

  discountOutage(nowMs: number, outageMs: number): void {
    for (const own of this.components.values()) own.heardAtMs = Math.min(nowMs, own.heardAtMs + outageMs);
  }

  #of(component: string): ComponentTraffic {
    const name =
      this.components.size < maxComponents || this.components.has(component) ? component : '(other)';
    let own = this.components.get(name);
    if (!own)
      this.components.set(
        name,
        (own = {
          kinds: new Map(),
          senders: new Map(),
          handling: [...handlingBoundsS, 0].map(() => 0),
          handlingSumS: 0,
          heardAtMs: 0,
        }),
      );
    return own;
  }
}
