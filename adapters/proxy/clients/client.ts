import { nowMs } from '../../../base/clock.js';
import type { Message } from '../../../base/messages/message-variables.js';
import type { ObservationKind, Step } from '../../../schemas/generated.js';
import { Flag, followUp, type Observation, observation } from '../../../schemas/observation.js';
import { declarationOf, type MethodFields } from '../../../rabbitmq/model/declarations.js';
import { type Table, textIn } from '../../../rabbitmq/model/tables.js';
import { originHeader } from '../../../schemas/origin.js';
import { isShovel } from '../../../schemas/routing.js';
import type { Hit } from '../../faults/active.js';
import { observeDelivery, observePublish, type ObservationContext, traceIdOf } from '../../core/lineage.js';
import { lruMap } from '../../../base/lru.js';
import type { Reporter } from '../../core/reporter.js';
import type { AdapterAgent } from '../../agent/adapter-agent.js';
import type { FaultableConnection, MessageStep } from '../../faults/behavior.js';
import type { KnownKeys } from './known-keys.js';

const maxTraces = 100_000;
const maxReasons = 20;
/** How long a client is held while we wait for the Simulation to kill it. After that, its connections are reset. */
const killTimeoutMs = 10_000;

/** What a client needs of each of its connections, to the broker or to a dependency. */
export interface ClientConnection extends FaultableConnection {
  /** Undefined for a connection to the broker. */
  readonly dependency?: string;
  /** When another connection of its client to the broker last broke, while this one was open. */
  otherBrokeAtMs?: number;
  /** Forwards the rest of what a dead client had sent, whichever faults were holding it up. */
  drain(): void;
  /** Called when the client is about to be killed. Nothing more may pass in either direction. */
  freeze(): void;
  /** Only a connection to the broker has it. See `Relay.stall`. */
  stallBothWays?(isCorked: boolean): () => void;
}

type DependencyNote = Pick<Observation, 'kind' | 'peer'> & Partial<Observation>;

const traceOf = ({ properties }: Message): string | undefined =>
  traceIdOf((properties.headers as { traceparent?: unknown } | undefined)?.traceparent);

const stampOf = ({ properties }: Message): string | undefined =>
  textIn((properties.headers as Table | undefined)?.[originHeader]);

/** One incarnation of a program behind the proxy. It records the steps of all that program's connections. */
export class Client {
  readonly component: string;
  readonly reporter: Reporter;
  /**
   * A shovel publishes each message with the headers that it came with. So our header is left on its deliveries, and
   * tells which event a publish is, even if the message itself has no key.
   */
  readonly isShovel: boolean;
  prefetch: number | undefined;
  readonly open = new Set<ClientConnection>();
  /** True while we wait for the Simulation to kill the process. Meanwhile nothing is forwarded to it or from it. */
  isKillPending = false;
  readonly #agent: AdapterAgent;
  /** The keys that were delivered under each trace id, or to a shovel with each stamp. A publish with the same and no key inherits them. */
  readonly #traces = lruMap<string, readonly string[]>(maxTraces);
  readonly #reasons = new Map<string, Set<string>>();
  /** For each fault that has stalled it at a step, how to resume its connections. */
  readonly #stalls = new Map<string, (() => void)[]>();
  /** Only a proxy with dependencies has these. */
  readonly #known: KnownKeys | undefined;

  constructor(agent: AdapterAgent, component: string, reporter: Reporter, known?: KnownKeys) {
    this.#agent = agent;
    this.component = component;
    this.reporter = reporter;
    this.isShovel = isShovel(component);
    this.#known = known;
  }

  get outputs(): AdapterAgent['outputs'] {
    return this.#agent.outputs;
  }

  get traffic(): AdapterAgent['traffic'] {
    return this.#agent.traffic;
  }

  /** The keys of the event that it is working on. That is known only if the run sends one event at a time. */
  get currentKeys(): readonly string[] | undefined {
    const { lastKeys } = this.#agent;
    return lastKeys && (lastKeys.get(this.component) ?? []);
  }

  /** How many connections to the broker it has. */
  get connections(): number {
    return [...this.open].filter(({ dependency }) => dependency === undefined).length;
  }

  connected(connection: ClientConnection): void {
    this.open.add(connection);
    this.reporter.host(this.component, () => ({ connections: this.connections, prefetch: this.prefetch }));
  }

  /** `hasBroken` is true if a connection to the broker has ended, and the client has yet to hear of that. */
  disconnected(connection: ClientConnection, hasBroken = false): void {
    this.open.delete(connection);
    if (hasBroken) for (const other of this.open) other.otherBrokeAtMs = nowMs();
  }

  /** Holds all its connections at once, so that nothing reaches the broker or a store between this step and its death. */
  holdForKill(): void {
    this.isKillPending = true;
    for (const connection of this.open) connection.freeze();
    // The Simulation kills the process as soon as it sees the hit, so the hit is sent at once.
    this.reporter.batcher.flush();
    setTimeout(() => {
      for (const connection of this.open) connection.cut('reset', '');
      this.isKillPending = false;
    }, killTimeoutMs).unref();
  }

  /**
   * Carries out a hit that stalls, and gives back any other. `upstreamPort` is our end of the connection that carries
   * the step, by which a run tells the node.
   */
  takeStall(hit: Hit | undefined, upstreamPort?: number): Hit | undefined {
    if (!hit?.stalls) return hit;
    const resumes = [...this.open].flatMap((each) => each.stallBothWays?.(hit.stalls === 'before') ?? []);
    this.#stalls.set(hit.id, [...(this.#stalls.get(hit.id) ?? []), ...resumes]);
    // The run counts the fault as fired when it has struck, so this row must not count.
    const flags = Flag.atStep | Flag.aftereffect;
    this.reporter.note(this.component, {
      kind: 'faulted',
      fault: hit.id,
      flags,
      detail: String(upstreamPort ?? ''),
    });
    this.reporter.batcher.flush();
    return undefined;
  }

  resumeUnless(isInForce: (fault: string) => boolean): void {
    for (const [fault, resumes] of this.#stalls)
      if (!isInForce(fault) && this.#stalls.delete(fault)) resumes.forEach((resume) => resume());
  }

  declared(method: number, fields: MethodFields): void {
    const declaration = declarationOf(method, fields);
    if (declaration) this.reporter.note(this.component, declaration);
  }

  /**
   * Returns a publish's row, which is not yet recorded so that a fault can still mark it. A row with no keys belongs to
   * no lifecycle.
   */
  publishing(message: Message, flags: number): { row: Observation; header: string } {
    const trace = traceOf(message);
    const traced = trace === undefined ? [] : (this.#traces.get(trace) ?? [trace]);
    const stamp = this.isShovel ? stampOf(message) : undefined;
    const stamped = stamp === undefined ? undefined : this.#traces.get(stamp);
    // While `discover` watches, each message is a lifecycle of its own, so that its deliveries name it.
    const fallbackKeys = this.traffic ? undefined : (stamped ?? this.currentKeys ?? traced);
    const observed = observePublish(this.#observationContext(), message, [], fallbackKeys);
    this.traffic?.add({
      id: observed.row.keys.join(),
      content: message.content,
      properties: message.properties,
    });
    // The proxy never sees what caused a publish, so it cannot claim that nothing did.
    observed.row.flags = (observed.row.flags & ~Flag.root) | Flag.wire | flags;
    return observed;
  }

  receiving(message: Message, queue: string, flags: number): Observation {
    const row = observeDelivery(this.#observationContext(), message, queue);
    // A made-up key is of no use here, since the proxy could not follow it to what the program publishes.
    if (row.flags & Flag.anonymous) row.keys = [];
    row.flags |= Flag.wire | flags | (flags & Flag.autoAck ? Flag.closed : 0);
    const trace = (this.isShovel ? stampOf(message) : undefined) ?? traceOf(message);
    if (trace !== undefined && row.keys.length > 0) this.#traces.set(trace, row.keys);
    this.#agent.lastKeys?.set(this.component, row.keys);
    return row;
  }

  /** Records a row under the next number. A delayed message or a copy gets another number than it was created with. */
  record(row: Observation): void {
    const { batcher } = this.reporter;
    row.subject = batcher.next;
    batcher.add(row);
    this.#known?.add(row.keys);
  }

  /** Records a later step of a message, such as its ack or its confirm. */
  recordFollowUp(row: Observation, kind: ObservationKind, flags = 0): void {
    if (row.keys.length > 0) this.reporter.batcher.add(followUp(row, kind, nowMs(), flags));
  }

  hit(step: Step, row: Observation, allows?: MessageStep['allows'], message?: Message): Hit | undefined {
    return this.#agent.hit(this.reporter, step, row, allows, message);
  }

  /** Records that a fault has fired, where no message's row says so. */
  fired(fault: string, flags = 0, dependency?: string): void {
    if (dependency === undefined) this.reporter.note(this.component, { kind: 'faulted', fault, flags });
    else this.noteDependency({ kind: 'faulted', fault, flags, peer: dependency });
  }

  /**
   * Records something about a dependency. That alone does not make the proxy send heartbeats for the component, whose
   * traffic with the broker a probe may be reporting.
   */
  noteDependency(fields: DependencyNote): void {
    const { batcher } = this.reporter;
    batcher.add(
      observation({ ...fields, component: this.component, subject: batcher.next, timeMs: nowMs() }),
    );
  }

  /** Does the same, unless that very thing has been recorded before. */
  noteOnce(fields: DependencyNote): void {
    if (this.#isNewReason(`${fields.kind} ${fields.peer}`, fields.detail ?? '')) this.noteDependency(fields);
  }

  /**
   * Records that a connection, an AMQP channel or an auto-ack consumer has ended in a way that can lose messages.
   *
   * @param fault The id of the fault that caused it, or an empty string.
   * @param reason The broker's reason, if it was the broker that closed it.
   */
  severed(fault: string, flags = 0, reason = ''): void {
    this.reporter.note(this.component, { kind: 'severed', fault, flags, detail: reason });
  }

  /** Records that the program could not connect. It may keep trying for ever, so each reason is recorded only once. */
  connectFailed(reason: string): void {
    if (this.#isNewReason('broker', reason))
      this.reporter.note(this.component, { kind: 'refused', detail: reason });
  }

  #isNewReason(subject: string, reason: string): boolean {
    const known = this.#reasons.get(subject) ?? new Set();
    this.#reasons.set(subject, known);
    return known.size < maxReasons && known.size < known.add(reason).size;
  }

  #observationContext(): ObservationContext {
    return this.#agent.observationContext(this.reporter, this.component);
  }
}
