import { readFileSync } from 'node:fs';
import { nowMs, until } from '../../../base/clock.js';
import { dependencyAddress } from '../../../base/dependency-url.js';
import { isListening } from '../../../base/local-ports.js';
import { socketsOfInstances } from '../../../base/process-sockets.js';
import { entryOf } from '../../../base/sets.js';
import { type LoggedMessage, type LoggedWrite, TrafficLog } from '../../../reporting/traffic-log.js';
import { declarations, type Observation } from '../../../schemas/observation.js';
import { isAnythingUnderWay } from '../../run/backlog.js';
import type { Worker } from '../../testbed/fleet/worker.js';
import { endOfLog, logSizeOf } from '../../testbed/processes/log-file.js';
import type { Testbed } from '../../testbed/testbed.js';
import { isOnThisMachine } from './request-recorder.js';
import { isChatter, messagesOf, type SeenComponent, type Traffic } from './traffic.js';

const maxMessages = 20_000;
const maxRows = 20 * maxMessages;
const ofMessages = new Set(['sent', 'received', 'acked', 'rejected', 'requeued']);
const complaint = /\b(traceback|exception|\w*error)\b/i;

/** Follows a testbed whose proxy logs its traffic, and gathers what each component does. */
export class Watcher {
  readonly #testbed: Testbed;
  readonly #log: TrafficLog;
  readonly #rows: Observation[] = [];
  readonly #components = new Map<string, SeenComponent>();
  /** The size of each instance's log when the traffic began. */
  readonly #logSizes = new Map<string, number>();
  #sent = 0;
  #sinceMs = 0;
  #declaredAtMs = 0;
  #movedAtMs = 0;

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
    this.#log = new TrafficLog(testbed.folder.trafficLog);
    testbed.monitor.on('observations', (rows) => rows.forEach((row) => this.#take(row)));
  }

  /** It has seen as much as it can keep. */
  get isFull(): boolean {
    return this.#sent >= maxMessages || this.#log.isFull;
  }

  /** For how long no message has moved, once one has. */
  get silenceMs(): number {
    return this.#movedAtMs > this.#sinceMs ? nowMs() - this.#movedAtMs : 0;
  }

  /** Whether some consumer has got nothing, or has neither sent nor written anything although there is a store. */
  get awaitsMore(): boolean {
    const receivers = new Set(
      this.#rows.flatMap(({ kind, component }) => (kind === 'received' ? component : [])),
    );
    const writers = new Set(
      this.#log
        .read()
        .flatMap((entry) => ('id' in entry || entry.atMs < this.#sinceMs ? [] : entry.component)),
    );
    const hasStores = Object.keys(this.#testbed.scenario.system.dependencies).length > 0;
    const senders = new Set(this.#rows.flatMap(({ kind, component }) => (kind === 'sent' ? component : [])));
    return (
      receivers.size > 0 &&
      [...this.#components].some(
        ([name, { queues }]) =>
          queues.length > 0 &&
          !senders.has(name) &&
          (!receivers.has(name) || (hasStores && !writers.has(name))),
      )
    );
  }

  get declaredAtMs(): number {
    return this.#declaredAtMs;
  }

  of(name: string): SeenComponent {
    return entryOf(this.#components, name, () => ({
      queues: [],
      usesBroker: false,
      dependencies: [],
      ports: [],
      hasFinished: false,
      declared: new Set(),
      hasComplained: false,
      trouble: '',
    }));
  }

  /** Brings what is known of the components up to date. */
  async refresh(): Promise<void> {
    const { system, connection, stack } = this.#testbed;
    await system.flush();
    const listening = [...socketsOfInstances(connection.scope.run, ({ remotePort }) => remotePort === 0)];
    for (const worker of system.fleet.workers) {
      const seen = this.of(worker.name);
      const ports = listening
        .filter(({ instance }) => instance === worker.instance)
        .map(({ localPort }) => localPort);
      for (const port of worker.isRunning ? (stack?.publishedPortsOf(worker.spec.service ?? '') ?? []) : [])
        if (!seen.ports.includes(port) && (await isListening(port))) ports.push(port);
      seen.ports = [...new Set([...seen.ports, ...ports])];
      seen.usesBroker ||= worker.attachment.hasConnected;
      seen.hasFinished = worker.state === 'over' && worker.deaths.length === 0;
    }
  }

  /** What came before is taken for the application's start, and not for traffic. */
  beginTraffic(): void {
    this.#sinceMs = nowMs();
    const { system, shell } = this.#testbed;
    for (const { instance } of system.fleet.workers)
      this.#logSizes.set(instance, logSizeOf(shell.logPath(instance)));
  }

  /** Resolves with whether nothing was queued or in flight, and nothing had moved for `quietMs`, within the time. */
  awaitQuiet(quietMs: number, timeoutMs: number): Promise<boolean> {
    const { system, signal } = this.#testbed;
    const startMs = nowMs();
    const isQuiet = async (): Promise<boolean> => {
      await system.flush();
      if (nowMs() - Math.max(startMs, this.#movedAtMs) < quietMs) return false;
      return !(await isAnythingUnderWay(this.#testbed, { willReturn: false }));
    };
    return until(isQuiet, { timeoutMs, everyMs: 50, signal });
  }

  /** Whether one of these components got a message in the last `withinMs`, and has written nothing since. */
  awaitsWrite(writers: readonly string[], withinMs: number): boolean {
    return writers.some((name) => {
      const got = this.#rows.findLast(({ kind, component }) => kind === 'received' && component === name);
      if (!got || nowMs() >= got.timeMs + withinMs) return false;
      return !this.#log
        .read()
        .some((entry) => !('id' in entry) && entry.component === name && entry.atMs >= got.timeMs);
    });
  }

  /** The sentences that say what kept an instance from working. */
  troubleOf({ obstacle, attachment, instance }: Worker): string {
    return [obstacle, attachment.dependencyObstacle, endOfLog(this.#testbed.shell.logPath(instance))]
      .filter(Boolean)
      .join(' ');
  }

  async traffic(startMs: number, cutoffMs: number): Promise<Traffic> {
    await this.refresh();
    const { scenario, system, workload, monitor, shell } = this.#testbed;
    const { topology } = monitor.ledger;
    for (const worker of system.fleet.workers) {
      const [seen, path] = [this.of(worker.name), shell.logPath(worker.instance)];
      const printed =
        logSizeOf(path) > 0 ? readFileSync(path).subarray(this.#logSizes.get(worker.instance)) : '';
      seen.hasComplained ||= complaint.test(printed.toString());
      seen.trouble = this.troubleOf(worker);
    }
    const entries = this.#log.read();
    const contents = new Map<string, Pick<LoggedMessage, 'content' | 'properties'>>([
      ...workload.events.map((event) => [event.keys.join(), event] as const),
      ...entries.flatMap((entry) => ('id' in entry ? [[entry.id, entry] as const] : [])),
    ]);
    const isTraffic = ({ atMs }: { atMs: number }): boolean => atMs >= this.#sinceMs;
    const writes = entries.filter((entry): entry is LoggedWrite => !('id' in entry) && isTraffic(entry));
    const used = Object.entries(scenario.system.dependencies)
      .filter(([name]) =>
        [...this.#components.values()].some(({ dependencies }) => dependencies.includes(name)),
      )
      .map(([name, { url }]) => ({ name, ...dependencyAddress(url) }));
    const mayBeWritten = ({ name, protocol }: (typeof used)[number]): boolean =>
      protocol !== 'http' || writes.some(({ dependency }) => dependency === name);
    return {
      messages: messagesOf(this.#rows, contents, topology).filter(isTraffic),
      writes,
      protocols: Object.fromEntries(used.map(({ name, protocol }) => [name, protocol])),
      calledPorts: used.filter(({ host }) => isOnThisMachine(host)).map(({ port }) => port),
      remote: used
        .filter((each) => !isOnThisMachine(each.host) && mayBeWritten(each))
        .map(({ name }) => name),
      components: new Map(system.fleet.workers.map(({ name }) => [name, this.of(name)])),
      topology,
      cutoffMs,
      forMs: cutoffMs - startMs,
    };
  }

  #take(row: Observation): void {
    const { kind, component, queue, exchange, routingKey, peer } = row;
    const seen = this.of(component);
    if (kind === 'connected' && !seen.dependencies.includes(peer)) seen.dependencies.push(peer);
    if ((kind === 'consuming' || kind === 'received') && !seen.queues.includes(queue))
      seen.queues.push(queue);
    if (declarations.has(kind) && this.#rows.length < maxRows) {
      if (kind !== 'consuming' && seen.declared.size < maxMessages)
        seen.declared.add(
          JSON.stringify(kind === 'queueDeclared' ? [kind, queue] : [kind, queue, exchange, routingKey]),
        );
      this.#declaredAtMs = nowMs();
    }
    if (!declarations.has(kind) && !ofMessages.has(kind)) return;
    seen.usesBroker = true;
    if (!ofMessages.has(kind) || isChatter(exchange)) return;
    if (kind === 'sent') this.#sent++;
    if (this.#rows.length < maxRows) this.#rows.push(row);
    this.#movedAtMs = nowMs();
  }
}
