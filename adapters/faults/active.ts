import { draw } from '../../schemas/draw.js';
import type { FaultCommand, Step } from '../../schemas/generated.js';
import type { Fate, Fault } from './fault.js';
import { faults } from './table.js';

export interface Occasion {
  step: Step;
  component: string;
  /** The sender of a delivered message. */
  from: string;
  keys: readonly string[];
  /** Whether the protocol allows this fate here. A fault that it doesn't allow keeps its dose. */
  allows?: (fate: Fate) => boolean;
}

export interface Hit extends Fate {
  id: string;
}

/** True the first time that any replica asks with this name. */
export type Claim = (name: string) => boolean;

export interface Running {
  command: FaultCommand;
  fault: Fault;
  expiresAtMs: number;
  /** Each hit takes one of `limit` slots. Those below this are known to be taken. */
  slot: number;
  /** How many steps it has selected. */
  seen: number;
}

const maxRemembered = 100_000;

/** For an adapter with no testbed folder, which can speak only for itself. */
export function claimsInMemory(): Claim {
  const claimed = new Set<string>();
  return (name) => !claimed.has(name) && claimed.size < maxRemembered && claimed.add(name).has(name);
}

/** The faults in force, and which of them, if any, hits a step. */
export class ActiveFaults {
  readonly #adapter: 'probe' | 'proxy';
  readonly #claim: Claim;
  readonly #running = new Map<string, Running>();
  readonly #healed = new Set<string>();

  constructor(adapter: 'probe' | 'proxy', claim: Claim) {
    this.#adapter = adapter;
    this.#claim = claim;
  }

  /** Returns the reason, if it refuses. */
  start(command: FaultCommand, nowMs: number): string | undefined {
    const fault = faults.get(command.kind);
    if (!fault) return `this adapter has no fault named ${command.kind}`;
    if (fault.needsProxy && this.#adapter !== 'proxy') return `${command.kind} needs the proxy`;
    if (this.#healed.has(command.id)) return undefined;
    const { slot = 0, seen = 0 } = this.#running.get(command.id) ?? {};
    this.#running.set(command.id, { command, fault, slot, seen, expiresAtMs: nowMs + command.leaseMs });
    return undefined;
  }

  heal(id: string): void {
    this.#running.delete(id);
    if (this.#healed.size < maxRemembered) this.#healed.add(id);
  }

  /** By id. A fault whose lease has run out is gone. */
  inForce(nowMs: number): ReadonlyMap<string, Running> {
    for (const [id, { expiresAtMs }] of this.#running) if (nowMs >= expiresAtMs) this.#running.delete(id);
    return this.#running;
  }

  hit(occasion: Occasion, nowMs: number): Hit | undefined {
    const [key] = occasion.keys;
    if (this.#running.size === 0 || key === undefined) return undefined;
    for (const [id, running] of this.inForce(nowMs)) {
      const { command, fault } = running;
      if (!selects(command, occasion) || !this.#hasDoseLeft(running)) continue;
      const fate = fault.onStep?.(occasion.step, command.options, draw(`${command.salt} luck`, key));
      if (fate && (occasion.allows?.(fate) ?? true) && this.#takesDose(running, occasion.keys))
        return { ...fate, id };
    }
    return undefined;
  }

  #hasDoseLeft({ command, slot }: Running): boolean {
    return command.limit === null || slot < command.limit;
  }

  #takesDose(running: Running, keys: readonly string[]): boolean {
    const { id, salt, threshold, limit, nth } = running.command;
    if (nth !== null && ++running.seen !== nth) return false;
    // A key is hit once, so that a retry can recover.
    const claimed = keys.filter((key) => draw(salt, key) <= threshold && this.#claim(`${id} key ${key}`));
    if (claimed.length === 0) return false;
    if (limit === null) return true;
    while (running.slot < limit) if (this.#claim(`${id} slot ${running.slot++}`)) return true;
    return false;
  }
}

function selects({ step, components, from }: FaultCommand, occasion: Occasion): boolean {
  return (
    step === occasion.step &&
    components.includes(occasion.component) &&
    (from?.includes(occasion.from) ?? true)
  );
}
