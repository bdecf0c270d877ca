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

/** One binding to an exchange. `condition` is its arguments, and `target` the queue or exchange that it leads to. */
export interface Binding {
  exchange: string;
  routingKey: string;
  condition: string;
  target: string;
}

/** Two bindings that differ only in their arguments are two bindings. */
const patternOf = ({ routingKey, condition }: Pick<Binding, 'routingKey' | 'condition'>): string =>
  condition === '' ? routingKey : `${routingKey}\0${condition}`;

const sourceOf = (binding: Binding): string => `${binding.exchange}\0${patternOf(binding)}`;

/** Every binding to queues, or to exchanges, that there ever was, and when each was made and removed. */
export class Bindings {
  /** By exchange and pattern. */
  readonly targets = new Map<string, Map<string, Set<string>>>();
  /** By target, and then by exchange and pattern. */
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

  /** `deletions` are those of its two ends, which take the binding with them. */
  presenceOf(
    binding: Binding,
    deletions: readonly PresenceChange[],
    { span, isComplete, corrected }: RoutingTime,
  ): { presence: Presence; steadyFromMs: number } {
    // The state that release 1 stored has bindings, and no times.
    const own = this.changes.get(binding.target)?.get(sourceOf(binding)) ?? [always];
    const changes = [...own, ...deletions].map(corrected);
    const isNew = isComplete && own[0]?.isThere === true;
    return { presence: presenceDuring(changes, span, isNew), steadyFromMs: steadyFromMs(changes) };
  }

  /** Returns the exchanges that had a binding to one of these. */
  forget(targets: ReadonlySet<string>): string[] {
    for (const target of targets) this.changes.delete(target);
    return [...this.targets].flatMap(([exchange, patterns]) =>
      removeFrom(patterns, targets) ? [exchange] : [],
    );
  }
}

/** When a message was routed, and how to compare that with the time of a change. */
export interface RoutingTime {
  span: TimeSpan;
  /** The broker has told us of every binding, so that one which is made later was not there before. */
  isComplete: boolean;
  corrected: (change: PresenceChange) => PresenceChange;
}

const always: PresenceChange = { atMs: -Infinity, isThere: true, clock: '' };
