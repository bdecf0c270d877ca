import type { ConsumeMessage } from 'amqplib';
import { nowMs, until } from '../../../base/clock.js';
import type { Rules } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import { exchanges } from '../../../schemas/routing.js';
import { answersWith2xx } from '../fleet/readiness.js';
import type { Monitor } from '../monitor/monitor.js';
import { type RunConnection, runQueuePrefix } from '../monitor/run-connection.js';
import { type ServiceContext, startService } from './service.js';

export interface RunToolOptions {
  /** The paths of the scenario's metamodels. */
  metamodels: string[];
  rules: Rules;
  connection: RunConnection;
  monitor: Monitor;
  services: ServiceContext;
  onError: (error: unknown) => void;
}

const healthTimeoutMs = 10_000;
const maxHeldBytes = 64 * 2 ** 20;

/** Whether someone has bound to the Tool's changes. A private broker also lists the binding of the run's own queue. */
const isSubscription = ({ kind, exchange, queue }: Observation): boolean =>
  (kind === 'queueBound' || kind === 'exchangeBound') &&
  exchange === exchanges.changes &&
  !queue.startsWith(runQueuePrefix);

/**
 * The Tool of one run. The verdict on lifecycles doesn't depend on it, so most runs never start it. A run that
 * is known to need it calls `start`. In any other run it starts when a program first turns to it, by sending it a
 * request or by binding a queue to its changes.
 */
export class RunTool {
  readonly #options: RunToolOptions;
  /** Requests that came while no Tool had a queue for them. */
  readonly #held: ConsumeMessage[] = [];
  #heldBytes = 0;
  #started: Promise<void> | undefined;
  #url: string | undefined;
  #readyAtMs = 0;

  constructor(options: RunToolOptions) {
    const { monitor, onError } = options;
    this.#options = options;
    monitor.on('toolRequest', (request) => {
      if (this.#url !== undefined) return;
      if ((this.#heldBytes += request.content.length) <= maxHeldBytes) this.#held.push(request);
      else onError(new Error('The components sent the Tool more than 64 MiB before it had started.'));
      this.start().catch(onError);
    });
    monitor.on('observations', (rows) => {
      if (!this.#started && rows.some(isSubscription)) this.start().catch(onError);
    });
  }

  /** Undefined until it has started. */
  get url(): string | undefined {
    return this.#url;
  }

  /** Until when a program may have been waiting for it to start. While it is starting, that is now. */
  get awaitedUntilMs(): number {
    return this.#started && this.#url === undefined ? nowMs() : this.#readyAtMs;
  }

  start(): Promise<void> {
    return (this.#started ??= this.#start());
  }

  /** Resolves at once, unless it is starting. */
  async awaitStart(): Promise<void> {
    await this.#started;
  }

  /** Whether it was started, and has since died or hung. */
  async hasFailed(): Promise<boolean> {
    if (!this.#started) return false;
    await this.#started;
    // It may still be reconnecting after a restart of the broker, so it gets some time.
    const waiting = { timeoutMs: healthTimeoutMs, everyMs: 200, signal: this.#options.services.signal };
    return !(await until(() => answersWith2xx(`${this.#url}/healthz`), waiting));
  }

  async #start(): Promise<void> {
    const { metamodels, rules, connection, monitor, services } = this.#options;
    const { readyLine } = await startService(
      'Tool',
      [...services.launchers.tool, ...metamodels.flatMap((path) => ['--metamodel', path])],
      { EVENTSIM_PORT: process.env.EVENTSIM_PORT ?? '0' },
      services,
    );
    this.#url = (JSON.parse(readyLine) as { url: string }).url;
    this.#readyAtMs = nowMs();
    connection.publish(exchanges.mutations, 'rules', 'Rules', rules);
    // A request may refer to a component, which the Tool knows only from a heartbeat.
    for (const heartbeat of monitor.registry.alive(nowMs()))
      connection.publish(exchanges.heartbeats, 'heartbeat', 'Heartbeat', heartbeat);
    // The Tool may have got the last of these by itself. It ignores a mutation that it has applied already.
    for (const request of this.#held.splice(0)) connection.republish(request);
  }
}
