import { hostname } from 'node:os';
import { Batcher, type Identity } from '../../reporting/batcher.js';
import { nowMs } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import type { JournalWriter } from '../../reporting/journal.js';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import type { Declaration } from '../../rabbitmq/model/declarations.js';
import { deathsOf, type Properties } from '../../rabbitmq/model/envelope.js';
import type { BufferStatus, ComponentStatus, DeclaredConstraint } from '../../schemas/generated.js';
import type { HeaderConditions } from '../../rabbitmq/model/header-conditions.js';
import { declarations, observation } from '../../schemas/observation.js';
import { exchanges, routingKey } from '../../schemas/routing.js';

export interface ReporterOptions {
  identity: Identity;
  adapter: string;
  intervalMs: number;
  outbox: Outbox;
  journal: JournalWriter | undefined;
  /** It is told what this incarnation binds, so that a publish can be tested against that at once. */
  conditions: HeaderConditions;
  warn: (message: string) => void;
}

interface Hosted {
  consumes: Set<string>;
  state?: (() => unknown) | undefined;
  constraints: DeclaredConstraint[];
  buffers?: (() => Buffers) | undefined;
}

/** By name: how much each holds, or more about it. */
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

/** What one incarnation has to say: its observations, heartbeats and replies. */
export class Reporter {
  readonly identity: Identity;
  readonly batcher: Batcher;
  readonly #options: ReporterOptions;
  readonly #hosted = new Map<string, Hosted>();
  readonly #declared = new Map<string, [component: string, Declaration]>();
  readonly #expiring = new Set<string>();

  constructor(options: ReporterOptions) {
    const { identity, outbox, journal, warn } = options;
    this.#options = options;
    this.identity = identity;
    this.batcher = new Batcher(identity, outbox, journal, (error) => warn(messageOf(error)));
  }

  host(component: string, state?: () => unknown): Hosted {
    let hosted = this.#hosted.get(component);
    if (!hosted) {
      this.#hosted.set(component, (hosted = { consumes: new Set(), constraints: [] }));
      this.identity.components.push(component);
    }
    if (state) hosted.state = state;
    return hosted;
  }

  /** Observes something that is no step of a message. */
  note(component: string, fields: Declaration): void {
    this.host(component);
    const row = observation({ ...fields, component, subject: this.batcher.next, timeMs: nowMs() });
    this.batcher.add(row);
    if (!declarations.has(fields.kind)) return;
    this.#options.conditions.learn(row);
    // They are kept in the order of their latest use, since a binding may be made again after its removal.
    const id = JSON.stringify([component, fields]);
    this.#declared.delete(id);
    if (this.#declared.size < maxDeclarations) this.#declared.set(id, [component, fields]);
  }

  /** Names each queue in which a delivered message had expired, once. That can be the only sign of a policy. */
  noteExpiries(component: string, properties: Properties): void {
    for (const { queue, reason } of deathsOf(properties)) {
      if (reason !== 'expired' || this.#expiring.has(queue) || this.#expiring.size >= maxQueuesListed)
        continue;
      this.#expiring.add(queue);
      this.note(component, { kind: 'expirySeen', queue });
    }
  }

  /** For a run that was not there when the program set itself up. */
  introduce(): void {
    for (const [component, fields] of Array.from(this.#declared.values())) this.note(component, fields);
    this.beat();
  }

  /** News is told at once, since a run waits for it. Each subscription is noted, and the first of a program's polls. */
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
    // A heartbeat that waited in line would tell of the past.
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
      components: [...this.#hosted].map(([name, hosted]) => this.#statusOf(name, hosted)),
    };
    outbox.send(
      outboundMessage(exchanges.heartbeats, routingKey(this.identity, 'heartbeat'), 'Heartbeat', heartbeat),
    );
  }

  #statusOf(name: string, { consumes, state, constraints, buffers }: Hosted): ComponentStatus {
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
