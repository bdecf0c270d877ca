import type { UnmatchedRoute } from '../../../ledger/context/final-state.js';
import { Flag, type Observation } from '../../../schemas/observation.js';

/** Further routes are ignored. Evicting old ones instead would lose the counts on which a check rests. */
const maxRoutes = 10_000;

/** Gathers the routes of the messages in which the scenario's key found no event. */
export class UnmatchedRoutes {
  readonly #routes = new Map<string, Omit<UnmatchedRoute, 'field'>>();
  /**
   * An adapter may name another field of such a message that seems to hold the key. For each route, this counts how
   * often it named each field.
   */
  readonly #fields = new Map<string, Map<string, number>>();

  take({ kind, component, exchange, routingKey, keys, peer: field, flags }: Observation): void {
    const isKeyless = keys.length === 0 && (flags & Flag.wire) !== 0;
    if (kind !== 'sent' || (!isKeyless && field === '')) return;
    const name = JSON.stringify([component, exchange, routingKey]);
    const known = this.#routes.get(name);
    if (!known && this.#routes.size >= maxRoutes) return;
    this.#routes.set(name, {
      component,
      exchange,
      routingKey,
      keyless: (known?.keyless ?? 0) + Number(isKeyless),
    });
    if (field === '') return;
    const fields = this.#fields.get(name) ?? new Map<string, number>();
    this.#fields.set(name, fields.set(field, (fields.get(field) ?? 0) + 1));
  }

  get all(): UnmatchedRoute[] {
    return [...this.#routes].map(([name, route]) => {
      const [commonest] = [...(this.#fields.get(name) ?? [])].sort(([, a], [, b]) => b - a);
      return { ...route, field: commonest?.[0] };
    });
  }
}
