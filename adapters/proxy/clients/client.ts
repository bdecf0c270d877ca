import { nowMs } from '../../../base/clock.js';
import type { Message } from '../../../base/messages/message-variables.js';
import type { ObservationKind, Step } from '../../../schemas/generated.js';
import { Flag, followUp, type Observation } from '../../../schemas/observation.js';
import { declarationOf, type MethodFields } from '../../../rabbitmq/model/declarations.js';
import type { Hit } from '../../faults/active.js';
import type { MessageStep } from '../../faults/behavior.js';
import { observeDelivery, observePublish, type Observer, traceIdOf } from '../../core/lineage.js';
import { boundedMap } from '../../core/bounded.js';
import type { Reporter } from '../../core/reporter.js';
import type { AdapterAgent } from '../../agent/adapter-agent.js';

const maxTraces = 100_000;
const maxRefusals = 20;

const traceOf = ({ properties }: Message): string | undefined =>
  traceIdOf((properties.headers as { traceparent?: unknown } | undefined)?.traceparent);

/** One incarnation of a program behind the proxy, and the account that we keep of it over all its connections. */
export class Client {
  readonly component: string;
  readonly reporter: Reporter;
  prefetch: number | undefined;
  connections = 0;
  /** An aimed kill is due. Nothing more that it sends gets through. */
  isKillPending = false;
  readonly #agent: AdapterAgent;
  /** The lifecycles of the traces that it was handed, for what it sends under them. */
  readonly #traces = boundedMap<readonly string[]>(maxTraces);
  readonly #refusals = new Set<string>();

  constructor(agent: AdapterAgent, component: string, reporter: Reporter) {
    this.#agent = agent;
    this.component = component;
    this.reporter = reporter;
  }

  connected(): void {
    this.connections++;
    this.reporter.host(this.component, () => ({ connections: this.connections, prefetch: this.prefetch }));
  }

  declared(method: number, fields: MethodFields): void {
    const declaration = declarationOf(method, fields);
    if (declaration) this.reporter.note(this.component, declaration);
  }

  /** The row is not yet recorded, so that a fault can still mark it. With no keys, the message is untracked. */
  publishing(message: Message, flags: number): { row: Observation; header: string } {
    const trace = traceOf(message);
    const traced = trace === undefined ? [] : (this.#traces.get(trace) ?? [trace]);
    const observed = observePublish(this.#observer(), message, [], traced);
    // We never see a publish's cause, so the lack of one says nothing.
    observed.row.flags = (observed.row.flags & ~Flag.root) | Flag.wire | flags;
    return observed;
  }

  receiving(message: Message, queue: string, flags: number): Observation {
    const row = observeDelivery(this.#observer(), message, queue);
    // A made-up key could not be followed through the program.
    if (row.flags & Flag.anonymous) row.keys = [];
    row.flags |= Flag.wire | flags | (flags & Flag.autoAck ? Flag.closed : 0);
    const trace = traceOf(message);
    if (trace !== undefined && row.keys.length > 0) this.#traces.set(trace, row.keys);
    return row;
  }

  /** Gives the row the next number, which it may not have had if it was delayed or is a copy. */
  record(row: Observation): void {
    const { batcher } = this.reporter;
    row.subject = batcher.next;
    batcher.add(row);
  }

  follow(row: Observation, kind: ObservationKind, flags = 0): void {
    if (row.keys.length > 0) this.reporter.batcher.add(followUp(row, kind, nowMs(), flags));
  }

  hit(step: Step, row: Observation, allows?: MessageStep['allows'], message?: Message): Hit | undefined {
    return this.#agent.hit(this.reporter, step, row, allows, message);
  }

  /** For a hit that no row of its own will carry. */
  fired(fault: string, flags = 0): void {
    this.reporter.note(this.component, { kind: 'faulted', fault, flags });
  }

  /** `reason` is the broker's, if it was the broker that closed the connection or AMQP channel. */
  severed(fault: string, flags = 0, reason = ''): void {
    this.reporter.note(this.component, { kind: 'severed', fault, flags, detail: reason });
  }

  /** It tried to connect, and could not. A program may try for ever, so each reason is noted once. */
  turnedAway(reason: string): void {
    if (this.#refusals.has(reason) || this.#refusals.size >= maxRefusals) return;
    this.#refusals.add(reason);
    this.reporter.note(this.component, { kind: 'refused', detail: reason });
  }

  #observer(): Observer {
    return this.#agent.observer(this.reporter, this.component);
  }
}
