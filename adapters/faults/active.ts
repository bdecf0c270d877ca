import { compile, type Expression, firstLineOfError } from '../../base/expressions/expression.js';
import { messageVariableTypes } from '../../schemas/bodies/message-variables.js';
import { draw } from '../../base/draw.js';
import type { FaultCommand } from '../../schemas/generated.js';
import { firstTimes } from '../core/oldest.js';
import type { Fate, Fault } from './fault.js';
import { fits, isMeantFor, type Occasion, selects } from './selection.js';
import { faults } from './table.js';

/** The fates of all faults that hit one step, taken together. */
export interface Hit extends Fate {
  /** The one that holds the message, or else the first. */
  id: string;
  ids: string[];
}

/** True the first time that any replica asks with this name. */
export type Claim = (name: string) => boolean;

export interface Running {
  command: FaultCommand;
  fault: Fault;
  where: Expression | undefined;
  expiresAtMs: number;
  /** Each hit takes a numbered slot. By who shares them, the number below which all are known to be taken. */
  slots: Map<string, number>;
  /** How many steps it has selected. */
  seen: number;
}

const maxRemembered = 100_000;
/** Each is tried on every step of every message. */
const maxInForce = 10_000;

/** For an adapter with no testbed folder, which can speak only for itself. */
export const claimsInMemory = (): Claim => firstTimes(maxRemembered);

/** A step that is withheld, or that ends its connection, can have no other fate beside. */
const standsAlone = ({ copies, aftermath }: Fate): boolean => copies === 0 || aftermath !== undefined;

const clashes = (a: Fate, b: Fate): boolean =>
  Boolean((a.hold && b.hold) || (a.body && b.body)) || a.copies + b.copies > 3;

/** The faults in force, and which of them hit a step. */
export class ActiveFaults {
  readonly #adapter: 'probe' | 'proxy';
  readonly #claim: Claim;
  readonly #running = new Map<string, Running>();

  constructor(adapter: 'probe' | 'proxy', claim: Claim) {
    this.#adapter = adapter;
    this.#claim = claim;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** Starts it, or renews it. Returns the reason, if it refuses. */
  start(command: FaultCommand, expiresAtMs: number): string | undefined {
    const known = this.#running.get(command.id);
    if (known) return void (known.expiresAtMs = expiresAtMs);
    if (this.#running.size >= maxInForce) return `this adapter already has ${maxInForce} faults in force`;
    const fault = faults.get(command.kind);
    if (!fault) return `this adapter has no fault named ${command.kind}`;
    if ((fault.needs ?? this.#adapter) !== this.#adapter) return `${command.kind} needs the ${fault.needs}`;
    try {
      const where = command.where === null ? undefined : compile(command.where, messageVariableTypes, 'bool');
      this.#running.set(command.id, { command, fault, where, slots: new Map(), seen: 0, expiresAtMs });
      return undefined;
    } catch (error) {
      return `its where is bad: ${firstLineOfError(error)}`;
    }
  }

  heal(id: string): void {
    this.#running.delete(id);
  }

  /** By id. A fault whose lease has run out is gone. */
  inForce(nowMs: number): ReadonlyMap<string, Running> {
    for (const [id, { expiresAtMs }] of this.#running) if (nowMs >= expiresAtMs) this.#running.delete(id);
    return this.#running;
  }

  hit(occasion: Occasion, nowMs: number): Hit | undefined {
    const candidates = [...this.inForce(nowMs).values()].flatMap((running) => {
      const fate = this.#fateOf(running, occasion);
      return fate && (occasion.allows?.(fate) ?? true) ? [{ running, fate, id: running.command.id }] : [];
    });
    const alone = candidates.find(
      ({ running, fate }) => standsAlone(fate) && this.#takesDose(running, occasion),
    );
    if (alone) return { ...alone.fate, id: alone.id, ids: [alone.id] };

    let hit: Hit | undefined;
    const cutsOffFirst = candidates.toSorted(
      (a, b) => Number(!a.running.fault.onAll) - Number(!b.running.fault.onAll),
    );
    for (const { running, fate, id } of cutsOffFirst) {
      if (standsAlone(fate) || (hit && clashes(hit, fate)) || !this.#takesDose(running, occasion)) continue;
      const copies = hit?.copies === 2 ? 2 : fate.copies;
      hit = { ...hit, ...fate, copies, id: fate.hold ? id : (hit?.id ?? id), ids: [...(hit?.ids ?? []), id] };
    }
    return hit;
  }

  #fateOf(running: Running, occasion: Occasion): Fate | undefined {
    const { command, fault, where, slots } = running;
    const { step, identity, row, passing } = occasion;
    if (fault.onAll)
      return passing && isMeantFor(command, identity.instance, row.component) ? fault.onAll : undefined;
    if (!selects(command, occasion)) return undefined;
    const { pool, limit } = allowance(command, identity.incarnation);
    if ((slots.get(pool) ?? 0) >= limit) return undefined;
    const key = row.keys.find((each) => draw(command.salt, each) <= command.threshold);
    if (key === undefined || (where && !fits(where, passing))) return undefined;
    return fault.onStep?.(step, command.options, draw(`${command.salt} luck`, key), passing);
  }

  #takesDose(running: Running, { identity, row }: Occasion): boolean {
    const { command, fault, slots } = running;
    const { id, salt, threshold, nth, everyNth } = command;
    if (fault.onAll) return true;
    if (nth !== null && ++running.seen !== nth) return false;
    // A key is hit once, so that a retry can recover.
    const claimed = row.keys.filter((key) => draw(salt, key) <= threshold && this.#claim(`${id} key ${key}`));
    if (claimed.length === 0) return false;
    const { pool, limit } = allowance(command, identity.incarnation);
    if (limit === Infinity && everyNth === null) return true;
    for (let slot = slots.get(pool) ?? 0; slot < limit;) {
      slots.set(pool, ++slot);
      if (this.#claim(`${id} slot ${pool} ${slot}`)) return slot % (everyNth ?? 1) === 0;
    }
    return false;
  }
}

function allowance({ shares, limit }: FaultCommand, incarnation: string): { pool: string; limit: number } {
  if (!shares) return { pool: '', limit: limit ?? Infinity };
  return { pool: incarnation, limit: shares.find((share) => share.incarnation === incarnation)?.limit ?? 0 };
}
