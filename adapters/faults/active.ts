import { draw } from '../../base/draw.js';
import { compile, type Expression, firstLineOfError } from '../../base/expressions/expression.js';
import { messageVariableTypes } from '../../base/messages/message-variables.js';
import { faultFromWire } from '../../schemas/fault.js';
import type { AnyFaultCommand } from '../../schemas/fault-command.js';
import { firstTimes } from '../core/first-times.js';
import type { FaultBehavior, FaultEffect, MessageStep } from './behavior.js';
import { isMeantFor, matchesSelectors, matchesWhere } from './selection.js';
import { behaviorOf } from './table.js';

/** The combined effect of all the faults that hit one step. */
export interface Hit extends FaultEffect {
  /** The id of the fault that holds the message back or, if none does, of the first that hit it. */
  id: string;
  ids: string[];
}

/** Returns true only the first time that it is called with a name, by any of the replicas that share it. */
export type Claim = (name: string) => boolean;

export interface ActiveFault {
  command: AnyFaultCommand;
  behavior: FaultBehavior;
  where: Expression | undefined;
  expiresAtMs: number;
  /**
   * Replicas keep to a shared count by claiming a numbered slot for each hit. For each pool of slots, this is how many
   * are known to be taken, so that they are not tried again.
   */
  takenSlots: Map<string, number>;
  /** How many steps have matched so far, for a command with `nth`. */
  matchedSteps: number;
}

const maxRememberedClaims = 100_000;
/** There is a bound because every active fault is tried on every step of every message. */
const maxInForce = 10_000;

/** Claims for an adapter that shares no testbed folder with its replicas, and so knows only its own hits. */
export const claimsInMemory = (): Claim => firstTimes(maxRememberedClaims);

/** An effect that withholds the step, or stalls or ends its connection or process, cannot be combined with any other. */
export const isExclusive = ({ copies, afterwards, stalls }: FaultEffect): boolean =>
  copies === 0 || afterwards !== undefined || stalls !== undefined;

/** A message can be held once, changed once and duplicated once. */
const conflicts = (a: FaultEffect, b: FaultEffect): boolean =>
  Boolean((a.hold && b.hold) || (a.body && b.body)) || a.copies + b.copies > 3;

/**
 * The faults that are in force in one adapter. `start` parses a command into the fault's behavior, and the fault then
 * lasts until it is healed or its lease runs out. The adapter calls `hit` for each step of each message, to learn what
 * the faults do to it. For example, under a `drop` with a count of 3, `hit` returns `{ copies: 0 }` for the first
 * delivery of three keys that the seed picks, and undefined for all other steps.
 */
export class ActiveFaults {
  readonly #adapter: 'probe' | 'proxy';
  readonly #claim: Claim;
  readonly #draw: typeof draw;
  readonly #faults = new Map<string, ActiveFault>();

  /** `lastingNames` has, for each key that is new in this run, the name by which the seed picks its event. */
  constructor(
    adapter: 'probe' | 'proxy',
    claim: Claim,
    lastingNames: ReadonlyMap<string, string> = new Map(),
  ) {
    this.#draw = (salt, key) => draw(salt, lastingNames.get(key) ?? key);
    this.#adapter = adapter;
    this.#claim = claim;
  }

  get isIdle(): boolean {
    return this.#faults.size === 0;
  }

  /** Starts a fault, or renews its lease. If the command is refused, returns the reason. */
  start(command: AnyFaultCommand, expiresAtMs: number): string | undefined {
    const known = this.#faults.get(command.id);
    if (known) return void (known.expiresAtMs = expiresAtMs);
    if (this.#faults.size >= maxInForce) return `this adapter already has ${maxInForce} faults in force`;
    const fault = faultFromWire(command);
    if (!fault) return `this adapter has no fault named ${command.kind}`;
    const behavior = behaviorOf(fault);
    if ((behavior.needs ?? this.#adapter) !== this.#adapter)
      return `${fault.kind} needs the ${behavior.needs}`;
    try {
      const where = command.where === null ? undefined : compile(command.where, messageVariableTypes, 'bool');
      this.#faults.set(command.id, {
        command,
        behavior,
        where,
        takenSlots: new Map(),
        matchedSteps: 0,
        expiresAtMs,
      });
      return undefined;
    } catch (error) {
      return `its \`where\` expression is not valid: ${firstLineOfError(error)}`;
    }
  }

  heal(id: string): void {
    this.#faults.delete(id);
  }

  /** Returns the faults by id, after removing those whose lease has run out. */
  inForce(nowMs: number): ReadonlyMap<string, ActiveFault> {
    for (const [id, { expiresAtMs }] of this.#faults) if (nowMs >= expiresAtMs) this.#faults.delete(id);
    return this.#faults;
  }

  /** Returns what each fault would do to a step. It uses up no hit, so a fault may yet find that it has none left. */
  effectsOn(step: MessageStep, nowMs: number): { fault: ActiveFault; effect: FaultEffect; id: string }[] {
    const effects = [];
    for (const fault of this.inForce(nowMs).values()) {
      const effect = this.#effectOn(step, fault);
      if (effect && (step.allows?.(effect) ?? true)) effects.push({ fault, effect, id: fault.command.id });
    }
    return effects;
  }

  /** Returns what the faults do to a step, if any hits it. Each fault that hits it uses up one of its hits. */
  hit(step: MessageStep, nowMs: number): Hit | undefined {
    const candidates = this.effectsOn(step, nowMs);
    if (candidates.length === 0) return undefined;
    const exclusive = candidates.find(
      ({ fault, effect }) => isExclusive(effect) && this.#claimHit(fault, step),
    );
    if (exclusive) return { ...exclusive.effect, id: exclusive.id, ids: [exclusive.id] };

    // Faults on every message go first. Otherwise a short delay could take the place of an isolation's hold.
    const ordered = candidates.toSorted(
      (a, b) => Number(!a.fault.behavior.onEveryMessage) - Number(!b.fault.behavior.onEveryMessage),
    );
    let hit: Hit | undefined;
    for (const { fault, effect, id } of ordered) {
      if (isExclusive(effect) || (hit && conflicts(hit, effect)) || !this.#claimHit(fault, step)) continue;
      const copies = hit?.copies === 2 ? 2 : effect.copies;
      hit = {
        ...hit,
        ...effect,
        copies,
        id: effect.hold ? id : (hit?.id ?? id),
        ids: [...(hit?.ids ?? []), id],
      };
    }
    return hit;
  }

  /** Returns what the fault would do to the step. It claims nothing, since another fault may take precedence. */
  #effectOn(
    step: MessageStep,
    { command, behavior, where, takenSlots }: ActiveFault,
  ): FaultEffect | undefined {
    const { identity, row, message } = step;
    if (behavior.onEveryMessage)
      return message && isMeantFor(command, identity.instance, row.component)
        ? behavior.onEveryMessage
        : undefined;
    if (!matchesSelectors(command, step)) return undefined;
    const { pool, limit } = slotsFor(command, identity.incarnation);
    if ((takenSlots.get(pool) ?? 0) >= limit) return undefined;
    const key = row.keys.find((each) => this.#draw(command.salt, each) <= command.threshold);
    if (key === undefined || (where && !matchesWhere(where, step))) return undefined;
    // The word "luck" is hashed with the seed, so changing it would change what every existing seed does.
    return behavior.onStep?.(step, this.#draw(`${command.salt} luck`, key));
  }

  /** Returns whether the fault may hit this step under its `nth`, `everyNth` and count, and records the hit if so. */
  #claimHit(fault: ActiveFault, { identity, row }: MessageStep): boolean {
    const { command, behavior, takenSlots } = fault;
    const { id, salt, threshold, nth, everyNth } = command;
    if (behavior.onEveryMessage) return true;
    if (nth !== null && ++fault.matchedSteps !== nth) return false;
    // A fault hits each key only once, so that the application's retry can succeed.
    const claimed = row.keys.filter(
      (key) => this.#draw(salt, key) <= threshold && this.#claim(`${id} key ${key}`),
    );
    if (claimed.length === 0) return false;
    const { pool, limit } = slotsFor(command, identity.incarnation);
    if (limit === Infinity && everyNth === null) return true;
    for (let slot = takenSlots.get(pool) ?? 0; slot < limit;) {
      takenSlots.set(pool, ++slot);
      if (this.#claim(`${id} slot ${pool} ${slot}`)) return slot % (everyNth ?? 1) === 0;
    }
    return false;
  }
}

/** Replicas that share a folder take their slots from one pool. Otherwise the command gives each a share of its own. */
function slotsFor({ shares, limit }: AnyFaultCommand, incarnation: string): { pool: string; limit: number } {
  if (!shares) return { pool: '', limit: limit ?? Infinity };
  return { pool: incarnation, limit: shares.find((share) => share.incarnation === incarnation)?.limit ?? 0 };
}
