import { draw } from '../../schemas/draw.js';
import type { FaultCommand, Step } from '../../schemas/generated.js';
import { drop } from './drop.js';
import type { Fault } from './fault.js';
import { kill } from './kill.js';

const faults = new Map<string, Fault>([
  ['drop', drop],
  ['kill', kill],
]);

export interface Occasion {
  step: Step;
  component: string;
  /** The sender of a delivered message. */
  from: string;
  keys: readonly string[];
}

export interface Hit {
  id: string;
  fault: Fault;
  withholds: boolean;
}

/** True the first time that any replica asks with this name. */
export type Claim = (name: string) => boolean;

interface Running {
  command: FaultCommand;
  fault: Fault;
  expiresAtMs: number;
  /** Each hit takes one of `limit` slots. Those below this are known to be taken. */
  slot: number;
}

const maxRemembered = 100_000;

/** For an adapter with no testbed folder, which can speak only for itself. */
export function claimsInMemory(): Claim {
  const claimed = new Set<string>();
  return (name) => !claimed.has(name) && claimed.size < maxRemembered && claimed.add(name).has(name);
}

/** Decides which fault, if any, hits a step. */
export class ActiveFaults {
  readonly #claim: Claim;
  readonly #running = new Map<string, Running>();
  readonly #healed = new Set<string>();

  constructor(claim: Claim) {
    this.#claim = claim;
  }

  /** Returns the reason, if it refuses. */
  start(command: FaultCommand, nowMs: number): string | undefined {
    const fault = faults.get(command.kind);
    if (!fault) return `this adapter has no fault named ${command.kind}`;
    if (this.#healed.has(command.id)) return undefined;
    const slot = this.#running.get(command.id)?.slot ?? 0;
    this.#running.set(command.id, { command, fault, slot, expiresAtMs: nowMs + command.leaseMs });
    return undefined;
  }

  heal(id: string): void {
    this.#running.delete(id);
    if (this.#healed.size < maxRemembered) this.#healed.add(id);
  }

  hit(occasion: Occasion, nowMs: number): Hit | undefined {
    for (const [id, running] of this.#running) {
      if (nowMs >= running.expiresAtMs) this.#running.delete(id);
      else if (selects(running.command, occasion) && this.#takesDose(running, occasion.keys)) {
        return { id, fault: running.fault, withholds: running.fault.withholds(occasion.step) };
      }
    }
    return undefined;
  }

  #takesDose(running: Running, keys: readonly string[]): boolean {
    const { id, salt, threshold, limit } = running.command;
    if (limit !== null && running.slot >= limit) return false;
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
