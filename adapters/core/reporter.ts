import { hostname } from 'node:os';
import { Batcher, type Identity } from '../../reporting/batcher.js';
import { nowMs } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import type { JournalWriter } from '../../reporting/journal.js';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import type { Declaration } from '../../rabbitmq/model/declarations.js';
import { deathsOf, type Properties } from '../../rabbitmq/model/envelope.js';
import { directReplyTo } from '../../rabbitmq/model/topology.js';
import { type AdapterState, withAdapterState } from '../../schemas/adapter-state.js';
import type { BufferStatus, ComponentStatus, DeclaredConstraint } from '../../schemas/generated.js';
import type { HeaderConditions } from '../../rabbitmq/model/header-conditions.js';
import { declarations, type Observation, observation } from '../../schemas/observation.js';
import { exchanges, routingKey } from '../../schemas/routing.js';
import type { ConsumerSubscription } from './delivery-tags.js';

export interface ReporterOptions {
  identity: Identity;
  adapter: string;
  intervalMs: number;
  outbox: Outbox;
  journal: JournalWriter | undefined;
  /** This learns the incarnation's header bindings, so that its publishes can be matched against them at once. */
  conditions: HeaderConditions;
  warn: (message: string) => void;
}

/** An open AMQP channel that has had a consumer. */
export interface ConsumingChannel {
  component: string;
  consumers(): ConsumerSubscription[];
  /** Whether the program seems to have stopped reading. A probe needs none, since it is frozen with its program. */
  isStalled?(): boolean;
}

interface HostedComponent {
  consumes: Set<string>;
  state?: (() => unknown) | undefined;
  constraints: DeclaredConstraint[];
  buffers?: (() => Buffers) | undefined;
}

/**
 * A component's in-memory buffers by name. Each is the number of items that it holds, or an object that also gives its
 * capacity and whether it holds output.
 */
export type Buffers = Record<string, number | { size: number; capacity?: number; isOutput?: boolean }>;

const maxStateLength = 16_384;
const maxBuffers = 50;
const maxQueuesListed = 100;
const maxDeclarations = 2000;

function bufferStatus([name, stated]: [string, Buffers[string]]): BufferStatus {
  const { size, capacity = null, isOutput = false } = typeof stated === 'object' ? stated : { size: stated };
  if ([size, capacity ?? 0].some((count) => count !== (count | 0)))
    throw new Error(`its buffer ${name} needs whole numbers`);
  return { name, size, capacity, isOutput: Boolean(isOutput) };
}

/** Sends the observations, heartbeats and replies of one incarnation, which is one start of one process. */
export class Reporter {
  readonly identity: Identity;
  readonly batcher: Batcher;
  /** Each adds itself under any key, and removes itself when it closes. */
  readonly consumingChannels = new Map<object, ConsumingChannel>();
  readonly #options: ReporterOptions;
  readonly #hosted = new Map<string, HostedComponent>();
  readonly #declared = new Map<string, Observation>();
  readonly #expiring = new Set<string>();

  constructor(options: ReporterOptions) {
    const { identity, outbox, journal, warn } = options;
    this.#options = options;
    this.identity = identity;
    this.batcher = new Batcher(identity, outbox, journal, (error) => warn(messageOf(error)));
  }

  /** Adds a component to those that the heartbeats list, if it is not there yet, and returns its entry. */
  host(component: string, state?: () => unknown): HostedComponent {
    let hosted = this.#hosted.get(component);
    if (!hosted) {
      this.#hosted.set(component, (hosted = { consumes: new Set(), constraints: [] }));
      this.identity.components.push(component);
    }
    if (state) hosted.state = state;
    return hosted;
  }

  /** Records an observation that is not a step of a message, such as a declaration or a closed connection. */
  note(component: string, fields: Declaration): void {
    this.host(component);
    const row = observation({ ...fields, component, subject: this.batcher.next, timeMs: nowMs() });
    this.batcher.add(row);
    if (!declarations.has(fields.kind)) return;
    this.#options.conditions.learn(row);
    // Declarations are kept in the order of their latest use, since a binding may be made again after its removal.
    const id = JSON.stringify([component, fields]);
    this.#declared.delete(id);
    if (this.#declared.size < maxDeclarations) this.#declared.set(id, row);
  }

  /**
   * Records, once for each queue, that a delivered message had expired in it. That can be the only sign of a TTL
   * policy.
   */
  noteExpiries(component: string, properties: Properties): void {
    for (const { queue, reason } of deathsOf(properties)) {
      if (reason !== 'expired' || this.#expiring.has(queue) || this.#expiring.size >= maxQueuesListed)
        continue;
      this.#expiring.add(queue);
      this.note(component, { kind: 'expirySeen', queue });
    }
  }

  /**
   * Records the declarations again, for a run or a Tool that began to listen after the program had set itself up. Each
   * keeps its time, or a binding would seem not to have been there for the messages before.
   */
  repeatDeclarations(): void {
    for (const row of this.#declared.values())
      this.batcher.add(observation({ ...row, subject: this.batcher.next }));
    this.beat();
  }

  /**
   * Records each subscription to a queue, and the first basic.get from it. A new queue also triggers a heartbeat,
   * because a run waits for its components to consume before it starts.
   */
  consumes(component: string, queue: string, how: 'subscribes' | 'polls', flags: number, prefetch = 0): void {
    const { consumes } = this.host(component);
    const isKnown = consumes.has(queue);
    if (isKnown && how === 'polls') return;
    this.note(component, { kind: 'consuming', queue, flags, detail: prefetch > 0 ? String(prefetch) : '' });
    if (isKnown || consumes.size >= maxQueuesListed) return;
    consumes.add(queue);
    this.beat();
  }

  reply(command: string, refusal: string | null): void {
    this.batcher.flush();
    const reply = { ...this.identity, command, refusal, observed: this.batcher.next };
    this.#options.outbox.send(
      outboundMessage(exchanges.mutations, routingKey(this.identity, 'replies'), 'Reply', reply),
    );
  }

  beat(): void {
    const { outbox, adapter, intervalMs } = this.#options;
    // While the outbox is behind, a heartbeat would be out of date by the time that it arrived.
    if (!outbox.isKeepingUp || this.#hosted.size === 0) return;
    this.batcher.flush();
    const heartbeat = {
      ...this.identity,
      adapter,
      host: hostname(),
      pid: process.pid,
      intervalMs,
      observed: this.batcher.next,
      shed: this.batcher.shed,
      sentAtMs: nowMs(),
      clockMs: Date.now(),
      components: [...this.#hosted].map(([name, hosted]) => {
        const status = this.#statusOf(name, hosted);
        return { ...status, state: withAdapterState(status.state, this.#adapterStateOf(name, hosted)) };
      }),
    };
    outbox.send(
      outboundMessage(exchanges.heartbeats, routingKey(this.identity, 'heartbeat'), 'Heartbeat', heartbeat),
    );
  }

  #adapterStateOf(name: string, { consumes }: HostedComponent): AdapterState {
    const consumers = new Map([...consumes].map((queue) => [queue, 0]));
    let isStalled = false;
    for (const channel of this.consumingChannels.values()) {
      for (const { queue, noAck } of channel.component === name ? channel.consumers() : []) {
        const count = consumers.get(queue);
        if (count !== undefined) consumers.set(queue, count + 1);
        // Direct replies can only be read with auto-ack, and a caller that gets none is idle, not frozen.
        if (noAck && queue !== directReplyTo && channel.isStalled?.()) isStalled = true;
      }
    }
    return { consumers, isStalled };
  }

  #statusOf(name: string, { consumes, state, constraints, buffers }: HostedComponent): ComponentStatus {
    const status = {
      name,
      consumes: [...consumes],
      state: '{}',
      counts: this.batcher.countsOf(name),
      constraints,
      buffers: [],
    };
    try {
      const text = JSON.stringify(state?.() ?? {});
      if (text.length > maxStateLength) throw new Error(`it is longer than ${maxStateLength} characters`);
      return {
        ...status,
        state: text,
        buffers: Object.entries(buffers?.() ?? {})
          .slice(0, maxBuffers)
          .map(bufferStatus),
      };
    } catch (error) {
      this.#options.warn(`the state of ${name} is left out: ${messageOf(error)}`);
      return status;
    }
  }
}
