import type { Socket } from 'node:net';
import type { DependencyPlan } from '../../../base/addresses.js';
import type { ActiveFaults } from '../../faults/active.js';
import type { BrokerDirection } from '../../faults/behavior.js';
import type { Client } from '../clients/client.js';
import type { KnownKeys } from '../clients/known-keys.js';
import type { ProxiedConnection } from '../clients/proxied-connection.js';
import type { Pipe } from '../relay/pipe.js';
import { CallFaults } from './call-faults.js';
import { CallRecorder } from './call-recorder.js';
import { DependencyConnection } from './connection.js';
import type { Opener, Operation, Protocol } from './protocol.js';
import { SearchedOperation } from './searched-operation.js';
import { WatchedTargets } from './watched-targets.js';

export interface DependencyParts {
  protocol: Protocol;
  faults: ActiveFaults;
  known: KnownKeys;
  /** The present incarnation of an instance. */
  clientOf: (instance: string) => Client | undefined;
  /** The faults on connections are applied here, before the service is reached. */
  onAccepted: (connection: ProxiedConnection) => void;
  onEnded: (connection: ProxiedConnection) => void;
  onProblem: (problem: string) => void;
}

/** A protocol gives back only the operations that it was given. */
const searched = (operations: readonly Operation[]): readonly SearchedOperation[] =>
  operations as SearchedOperation[];

/** The proxy in front of one dependency. It joins each connection to the events and the faults of the instance that opened it. */
export class Dependency {
  readonly #plan: DependencyPlan;
  readonly #parts: DependencyParts;
  readonly #targets: WatchedTargets;

  constructor(plan: DependencyPlan, parts: DependencyParts) {
    this.#plan = plan;
    this.#parts = parts;
    this.#targets = new WatchedTargets(plan, parts.known);
  }

  /** Returns what takes the connections at this instance's port. */
  acceptorFor(instance: string): (socket: Socket) => void {
    const opener = this.#parts.protocol();
    const current = (): Client | undefined => this.#parts.clientOf(instance);
    const recorder = new CallRecorder(this.#plan, current);
    return (socket) => {
      const client = current();
      if (client && !client.isKillPending) this.#accept(socket, client, opener, recorder);
      else socket.destroy();
    };
  }

  #accept(socket: Socket, client: Client, opener: Opener, recorder: CallRecorder): void {
    const { faults, known, onAccepted, onEnded, onProblem } = this.#parts;
    const { name, address } = this.#plan;
    const callFaults = new CallFaults(faults, client, this.#plan);
    const connection = new DependencyConnection(socket, {
      operation: (heading) =>
        new SearchedOperation(
          heading,
          heading.kind === 'read' ? [] : this.#targets.matching(heading.target),
          known,
          client,
        ),
      settle: (operations, ending) => recorder.record(client, searched(operations), ending),
      get mayIntervene() {
        return !faults.isIdle;
      },
      hit: (when, step, operations) => callFaults.hit(when, step, searched(operations)),
      unreadable: (reason) => client.noteOnce({ kind: 'unreadable', peer: name, detail: reason }),
      onProblem(problem) {
        client.noteOnce({ kind: 'unreachable', peer: name, detail: problem });
        onProblem(problem);
      },
      onEnded() {
        client.disconnected(proxied);
        onEnded(proxied);
      },
    });
    const proxied = asProxied(connection, client, name);
    client.open.add(proxied);
    client.noteOnce({ kind: 'connected', peer: name });
    onAccepted(proxied);
    void connection.open(opener, address);
  }
}

function asProxied(connection: DependencyConnection, client: Client, dependency: string): ProxiedConnection {
  const hinder = (direction: BrokerDirection, apply: (pipe: Pipe) => () => void): (() => void) =>
    connection.hinder(direction === 'toBroker' ? 'toServer' : 'toClient', apply);
  return {
    client,
    dependency,
    get isOpen() {
      return connection.isOpen;
    },
    cut(how, fault) {
      if (fault !== '') client.fired(fault, 0, dependency);
      connection.cut(how);
    },
    stall: (direction, onFired) => hinder(direction, (pipe) => pipe.stall(onFired)),
    pace: (direction, rate, onFired) => hinder(direction, (pipe) => pipe.pace(rate, onFired)),
    delay: (direction, delayMs, onFired) => hinder(direction, (pipe) => pipe.delay(delayMs, onFired)),
    releaseUnless: (isInForce) => connection.releaseUnless(isInForce),
    drain: () => connection.drain(),
    freeze: () => connection.freeze(),
  };
}
