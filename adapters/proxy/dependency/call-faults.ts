import type { DependencyPlan } from '../../../base/addresses.js';
import { nowMs } from '../../../base/clock.js';
import { callErrors } from '../../../schemas/call-errors.js';
import type { CallStep } from '../../../schemas/generated.js';
import { Flag } from '../../../schemas/observation.js';
import type { ActiveFaults } from '../../faults/active.js';
import type { FaultEffect, MessageStep } from '../../faults/behavior.js';
import { isBeforeStep } from '../../faults/selection.js';
import type { Client } from '../clients/client.js';
import type { CallHit } from './connection.js';
import type { SearchedOperation } from './searched-operation.js';

/** Long enough for a program to send what it has already queued for the broker. */
const lingerMs = 50;

/** Decides what the faults do to the calls on one connection. */
export class CallFaults {
  readonly #faults: ActiveFaults;
  readonly #client: Client;
  readonly #dependency: DependencyPlan;
  #hasLingered = false;

  constructor(faults: ActiveFaults, client: Client, dependency: DependencyPlan) {
    this.#faults = faults;
    this.#client = client;
    this.#dependency = dependency;
  }

  hit(when: 'before' | 'after', step: CallStep, all: readonly SearchedOperation[]): CallHit | undefined {
    if (this.#faults.isIdle) return undefined;
    const changes = all.filter(({ kind, changedRows }) => kind !== 'read' && changedRows !== 0);
    const operations = step === 'commit' ? changes : all;
    const keys = [...new Set(operations.flatMap((operation) => operation.keys))];
    if (keys.length === 0) return undefined;

    // An error is meant for the write, since a read before it often stands outside the code that handles failures.
    const mayFail = changes.length > 0 || this.#dependency.address.protocol === 'http';
    const allows = (effect: FaultEffect): boolean =>
      isBeforeStep(effect) === (when === 'before') && (mayFail || effect.error === undefined);
    const { component, reporter } = this.#client;
    const callStep: MessageStep = {
      step,
      identity: reporter.identity,
      row: { component, keys, peer: '', queue: '', routingKey: '' },
      call: { dependency: this.#dependency.name, targets: changes.map(({ heading }) => heading.target) },
      allows,
    };
    if (when === 'before' && step === 'commit' && this.#shouldLinger(callStep))
      return { fault: '', hold: { ms: lingerMs } };
    const hit = this.#client.takeStall(this.#faults.hit(callStep, nowMs()));
    if (!hit) return undefined;
    const about = { peer: this.#dependency.name, keys, flags: Flag.atStep, detail: `${when} ${step}` };
    for (const fault of hit.ids) this.#client.noteDependency({ kind: 'callHit', fault, ...about });
    if (hit.afterwards === 'kill') this.#client.holdForKill();
    const [usualError] = callErrors[this.#dependency.address.protocol];
    return { ...hit, fault: hit.id, error: hit.error === '' ? usualError : hit.error };
  }

  /**
   * A program that acks and then writes, without waiting in between, uses two sockets, and the write often gets here first.
   * A kill between the two would then find nothing to separate. So the commit of an event that is to meet such a kill waits
   * for a moment, as it might on a real network. A program that acks only after its commit is merely a little slower.
   */
  #shouldLinger(commit: MessageStep): boolean {
    const ack: MessageStep = {
      ...commit,
      step: 'ack',
      call: undefined,
      allows: (effect) => !isBeforeStep(effect),
    };
    const willKill = (step: MessageStep): boolean =>
      this.#faults.effectsOn(step, nowMs()).some(({ effect }) => effect.afterwards === 'kill');
    return (this.#hasLingered = !this.#hasLingered && (willKill(commit) || willKill(ack)));
  }
}
