import {
  type PresenceChange,
  type Presence,
  presenceDuring,
  type TimeSpan,
  steadyFromMs,
  withChange,
} from './history.js';
import type { Observation } from '../../schemas/observation.js';
import { addTo, type Containers, removeFrom } from '../../base/sets.js';

/**
 * One binding of an exchange. `condition` holds its arguments as JSON, and `target` is the queue or exchange that
 * it leads to.
 */
export interface Binding {
  exchange: string;
  routingKey: string;
  condition: string;
  target: string;
}

/**
 * Identifies a binding between two ends. RabbitMQ keeps bindings apart if they differ in routing key or in
 * arguments.
 */
const patternOf = ({ routingKey, condition }: Pick<Binding, 'routingKey' | 'condition'>): string =>
  condition === '' ? routingKey : `${routingKey}\0${condition}`;

const sourceOf = (binding: Binding): string => `${binding.exchange}\0${patternOf(binding)}`;

/**
 * All the bindings that have been observed, with the times at which each was made and removed. The router has one
 * of these for bindings to queues, and one for bindings to exchanges.
 */
export class Bindings {
  /** The targets of the bindings, by source exchange and then by pattern. Removed bindings stay in here. */
  readonly targets = new Map<string, Map<string, Set<string>>>();
  /** When each binding was made and removed, by target and then by source exchange and pattern. */
  readonly changes = new Map<string, Map<string, PresenceChange[]>>();

  containersAs(name: string): Containers {
    return { [`${name}Bindings`]: this.targets, [`${name}BindingChanges`]: this.changes };
  }

  learn(
    { exchange, routingKey, detail: condition }: Observation,
    target: string,
    change: PresenceChange,
  ): void {
    const binding = { exchange, routingKey, condition, target };
    const byPattern = this.targets.get(exchange) ?? new Map<string, Set<string>>();
    addTo(byPattern, patternOf(binding), target);
    this.targets.set(exchange, byPattern);
    const bySource = this.changes.get(target) ?? new Map<string, PresenceChange[]>();
    bySource.set(sourceOf(binding), withChange(bySource.get(sourceOf(binding)), change));
    this.changes.set(target, bySource);
  }

  from(exchange: string): Binding[] {
    return [...(this.targets.get(exchange) ?? [])].flatMap(([pattern, targets]) => {
      const [routingKey = '', condition = ''] = pattern.split('\0');
      return [...targets].map((target) => ({ exchange, routingKey, condition, target }));
    });
  }

  to(target: string): Binding[] {
    return [...this.targets].flatMap(([exchange, patterns]) =>
      [...patterns].flatMap(([pattern, targets]) => {
        if (!targets.has(target)) return [];
        const [routingKey = '', condition = ''] = pattern.split('\0');
        return [{ exchange, routingKey, condition, target }];
      }),
    );
  }

  /**
   * Whether a binding existed when a message was routed. `deletions` are the deletions of its exchange and its
   * target, since RabbitMQ removes a binding together with either.
   */
  presenceOf(
    binding: Binding,
    deletions: readonly PresenceChange[],
    { span, isComplete, corrected }: RoutingTime,
  ): { presence: Presence; steadyFromMs: number } {
    // A checkpoint from release 1 has bindings but no times, so such a binding counts as having always existed.
    const own = this.changes.get(binding.target)?.get(sourceOf(binding)) ?? [always];
    const changes = [...own, ...deletions].map(corrected);
    const isNew = isComplete && own[0]?.isThere === true;
    return { presence: presenceDuring(changes, span, isNew), steadyFromMs: steadyFromMs(changes) };
  }

  /** Forgets the bindings that were removed, by themselves or with their exchange. */
  forgetRemoved(isDeleted: (exchange: string) => boolean): void {
    for (const [exchange, patterns] of this.targets) {
      for (const binding of this.from(exchange)) {
        const { target } = binding;
        const bySource = this.changes.get(target);
        if (!isDeleted(exchange) && bySource?.get(sourceOf(binding))?.at(-1)?.isThere !== false) continue;
        if (bySource?.delete(sourceOf(binding)) && bySource.size === 0) this.changes.delete(target);
        const targets = patterns.get(patternOf(binding));
        if (targets?.delete(target) && targets.size === 0) patterns.delete(patternOf(binding));
      }
      if (patterns.size === 0) this.targets.delete(exchange);
    }
  }

  /** Forgets all bindings to these targets, and returns the exchanges that had one. */
  forget(targets: ReadonlySet<string>): string[] {
    for (const target of targets) this.changes.delete(target);
    return [...this.targets].flatMap(([exchange, patterns]) =>
      removeFrom(patterns, targets) ? [exchange] : [],
    );
  }
}

/** When a message was routed, with what is needed to compare that with the times at which bindings changed. */
export interface RoutingTime {
  span: TimeSpan;
  /**
   * True if every binding of the broker is known. A binding that is first seen later then can't have existed
   * before.
   */
  isComplete: boolean;
  /** Converts the time of a change from its observer's clock to the clock of `span`. */
  corrected: (change: PresenceChange) => PresenceChange;
}

const always: PresenceChange = { atMs: -Infinity, isThere: true, clock: '' };
