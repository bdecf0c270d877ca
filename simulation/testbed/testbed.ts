import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import type { ChannelModel } from 'amqplib';
import type { LifecycleRules, BrokerDisruption } from '../../ledger/context/judging-context.js';
import { nowMs, until } from '../../base/clock.js';
import { Gauges } from '../../runtime/constraints/gauges.js';
import type { Constraint } from '../../runtime/constraints/variables.js';
import { Inspector } from '../../rabbitmq/client/inspector.js';
import { connect, disconnect } from '../../rabbitmq/client/link.js';
import { TestbedFolder } from '../../runtime/reporting/testbed-folder.js';
import type { Heartbeat } from '../../schemas/generated.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';
import { constraintsOf, withoutPath } from '../scenario/checks-section.js';
import { rulesOf, type Scenario } from '../scenario/scenario.js';
import { allNames } from '../scenario/system-section.js';
import { Fleet } from './fleet/fleet.js';
import { importDefinitions } from './broker/import-definitions.js';
import { ProbeAttachment } from './fleet/probe-attachment.js';
import { ProxyAttachment } from './fleet/proxy-attachment.js';
import { type ServiceContext, startServices } from './instruments/service.js';
import { Shell } from './processes/shell.js';
import type { Supervised } from './processes/supervisor.js';
import type { WorkloadEvent } from '../workload/events.js';
import { SituationBook, startDetection } from './instruments/detector.js';
import { briefAdapters, previewOf } from './topology/briefing.js';
import { declarationsIn, linksIn, missingDeadLetterExchanges } from './topology/declared.js';
import { Monitor } from './monitor/monitor.js';
import { applyPolicies } from './topology/policies.js';
import { QueueAsker } from './topology/queue-asker.js';
import { Recorder } from '../recording/recording.js';
import { mostInstances, type TestbedOptions } from './testbed-options.js';
import { eavesdrop, LiveAttachment } from './systems/live-attachment.js';

const reconnectTimeoutMs = 30_000;

/** Everything that is started for one run, and stopped after it. */
export class Testbed {
  readonly scenario: Scenario;
  readonly events: readonly WorkloadEvent[];
  readonly workloadKeys: ReadonlySet<string>;
  readonly rules: LifecycleRules;
  readonly constraints: Constraint[];
  readonly runFolder: string;
  /** The application's. */
  readonly brokerUrl: string;
  /** Where commands and observations have no run, their ids end with this. */
  readonly idSuffix: string;
  readonly visit: LiveAttachment | undefined;
  readonly gauges: Gauges;
  /** Those who must not be at work while the broker restarts. */
  readonly brokerUsers = new Set<{ suspend: () => Promise<void>; resume: () => Promise<void> }>();
  readonly signal: AbortSignal;
  readonly folder: TestbedFolder;
  readonly shell: Shell;
  readonly monitor: Monitor;
  readonly inspector: Inspector;
  readonly queueAsker: QueueAsker;
  readonly fleet: Fleet;
  readonly disruptions: BrokerDisruption[] = [];
  /** As they are published. The verdict goes by what `stopDetector` gives. */
  readonly situations: SituationBook;
  stopDetector: Awaited<ReturnType<typeof startDetection>> | undefined;
  /** By instance, until when a probe blocks its own process. */
  readonly blockedUntilMs = new Map<string, number>();
  knowsBindings = false;
  /** That of the run's own Tool. */
  toolUrl: string | undefined;
  readonly #options: TestbedOptions;
  readonly #openedAtMs = nowMs();
  readonly #env: Record<string, string>;
  readonly #recorder: Recorder | undefined;
  readonly #undo: (() => Promise<unknown>)[] = [];
  #proxy: Supervised | undefined;
  #eventNumbers: number;
  #restarting: Promise<unknown> = Promise.resolve();

  static async open(options: TestbedOptions): Promise<Testbed> {
    const { scenario, settings } = options;
    const brokerUrl = (scenario.system.isRunning && settings.upstreamUrl) || options.brokerUrl;
    const inspector = new Inspector(brokerUrl);
    await inspector.open();
    return new Testbed(options, brokerUrl, inspector);
  }

  private constructor(options: TestbedOptions, brokerUrl: string, inspector: Inspector) {
    const { scenario, events, runFolder, supervisor, launchers, signal, onError } = options;
    const { system } = scenario;
    const runId = randomBytes(6).toString('hex');
    const scope = { system: system.name, systemVersion: system.version, run: system.isRunning ? '' : runId };
    this.#options = options;
    this.scenario = scenario;
    this.events = events;
    this.workloadKeys = new Set(events.flatMap((event) => event.keys));
    this.#eventNumbers = events.length;
    this.rules = rulesOf(scenario);
    this.constraints = constraintsOf(scenario.constraints, allNames(system)).map(withoutPath);
    this.runFolder = runFolder;
    this.brokerUrl = brokerUrl;
    this.idSuffix = system.isRunning ? `@${runId}` : '';
    this.gauges = new Gauges(allNames(system));
    this.signal = signal;
    this.folder = new TestbedFolder(supervisor.temporaryFolder());
    this.shell = new Shell({
      supervisor,
      cwd: scenario.folder,
      ...options.outputs,
      env: system.env,
      brokerUrl,
      signal,
    });
    this.inspector = inspector;
    this.#recorder = options.mode === 'run' ? new Recorder(runFolder, onError) : undefined;
    const { maxMessageBytes } = options.settings;
    this.monitor = new Monitor({
      scope,
      runId,
      brokerUrl: options.brokerUrl,
      maxMessageBytes,
      recorder: this.#recorder,
      onError,
    });
    this.queueAsker = new QueueAsker(inspector, this.monitor);
    this.#env = {
      EVENTSIM_BROKER_URL: brokerUrl,
      EVENTSIM_SYSTEM: scope.system,
      EVENTSIM_SYSTEM_VERSION: scope.systemVersion,
      EVENTSIM_RUN: scope.run,
    };
    const { folder, monitor, gauges } = this;
    this.visit =
      system.isRunning && options.mode !== 'listening' ? new LiveAttachment(monitor, runId) : undefined;
    if (options.mode === 'listening') eavesdrop(monitor);
    this.situations = new SituationBook(scenario.situationNames);
    monitor.situationListeners.add((news) => this.situations.take(news));
    monitor.heartbeatListeners.add((heartbeat) => gauges.hear(heartbeat));
    monitor.rowListeners.add((rows, batch) => gauges.take(batch, rows, nowMs()));
    // A probe's state is only as fresh as its last heartbeat.
    const readsState = this.constraints.some(({ expression }) => /\bstates?\b/.test(expression));
    const probes = { scope, folder, inspector, forward: monitor.forward.bind(monitor) };
    this.fleet = new Fleet(system, (names) => mostInstances(options, names), {
      shell: this.shell,
      attach: (instance, { adapter }) =>
        adapter === 'proxy'
          ? new ProxyAttachment(instance, monitor)
          : new ProbeAttachment(instance, adapter === 'node' ? launchers.register : undefined, probes),
      env: {
        ...this.#env,
        EVENTSIM_TESTBED: folder.path,
        EVENTSIM_FAULTS: 'on',
        ...(readsState ? { EVENTSIM_HEARTBEAT_INTERVAL: '250ms' } : {}),
      },
      instances: () => [...monitor.instances.values()],
      onError,
      signal,
    });
    this.#undo.push(
      () => inspector.close(),
      () => this.shell.stop(),
      () => this.monitor.close(),
    );
  }

  /** Resolves when every component that is no job is ready. */
  async start(): Promise<void> {
    const { monitor, scenario, visit } = this;
    await monitor.open();
    if (this.isAttached) {
      if (!visit) return;
      this.#undo.push(() => Promise.resolve(visit.end()));
      if (scenario.system.setup !== undefined) await this.shell.setUp(scenario.system.setup);
      await visit.begin(scenario, this.rules, this.signal);
      return this.#detect();
    }
    const rules = { ...monitor.scope, ...this.rules };
    this.folder.postPreview(previewOf(scenario, this.events));
    this.folder.post('rules', 'Rules', rules);
    [this.#proxy, this.toolUrl] = await startServices(
      this.fleet.workers,
      scenario.system.listen,
      this.#services,
    );
    const { definitions, system } = scenario;
    if (definitions) {
      await this.#options.broker.setPolicies(definitions.policies);
      await importDefinitions(definitions, await this.connect('eventsim definitions'));
    }
    if (system.setup !== undefined) await this.shell.setUp(system.setup);
    monitor.announce(rules);
    this.#undo.push(() => this.fleet.stop());
    await this.fleet.startServices();
    await this.#detect();
  }

  get #services(): ServiceContext {
    const { supervisor, launchers, scenario } = this.#options;
    return {
      supervisor,
      launchers,
      signal: this.signal,
      folder: this.folder.path,
      brokerUrl: this.brokerUrl,
      env: this.#env,
      metamodels: scenario.system.metamodels.map((file) => resolve(scenario.folder, file)),
      logPath: (name) => this.shell.logPath(name),
      onStarted: (service) => void this.#undo.push(() => service.stop()),
    };
  }

  /** Once the system is up, so that its exchanges are there, and its start is no situation. */
  async #detect(): Promise<void> {
    const { situations, folder, situationNames } = this.scenario;
    const context = { ...this.#services, env: { ...this.#env, EVENTSIM_TESTBED: this.folder.path } };
    if (situations !== undefined)
      this.stopDetector = await startDetection(resolve(folder, situations), situationNames, context);
  }

  get isAttached(): boolean {
    return this.scenario.system.isRunning;
  }

  get alive(): Heartbeat[] {
    return this.monitor.registry
      .alive(nowMs())
      .filter(
        ({ instance }) => !this.fleet.isOut(instance) && nowMs() >= (this.blockedUntilMs.get(instance) ?? 0),
      );
  }

  get usesProxy(): boolean {
    return this.#proxy !== undefined || this.alive.some(({ adapter }) => adapter === 'proxy');
  }

  /** Returns the number after which the next `count` extra events are numbered. */
  takeEventNumbers(count: number): number {
    return (this.#eventNumbers += count) - count;
  }

  /** Resolves when the broker is back, and we are connected to it. */
  restartBroker(how: 'stop' | 'kill', whileDown: () => Promise<void>): Promise<void> {
    const restart = async (): Promise<void> => {
      await Promise.all([...this.brokerUsers].map((user) => user.suspend()));
      const bringBack = await this.#options.broker.takeDown?.(how);
      await whileDown();
      await bringBack?.();
    };
    const restarted = this.#restarting.then(restart);
    this.inspector.holdUntil(restarted);
    const resumed = restarted
      .then(() => until(() => this.monitor.isUp, { timeoutMs: reconnectTimeoutMs, signal: this.signal }))
      .finally(() => Promise.all([...this.brokerUsers].map((user) => user.resume())));
    this.#restarting = resumed.catch(() => {});
    return resumed.then(() => {});
  }

  get hasLostProxy(): boolean {
    return this.#proxy?.exit !== undefined;
  }

  /** The ledger learns what was declared behind the adapters' backs, and the adapters where each publish goes. */
  async shareTopology(): Promise<void> {
    const { monitor, rules, scenario } = this;
    const askedAtMs = nowMs();
    const exported = await this.#options.broker.definitions();
    this.knowsBindings = exported !== undefined;
    const definitions = exported ?? scenario.definitions;
    // A file says how things stood before any component had bound or unbound anything.
    if (definitions) monitor.declare(declarationsIn(definitions), exported ? askedAtMs : this.#openedAtMs);
    if (scenario.definitions) monitor.declare(linksIn(scenario.definitions));
    await this.flush();
    if (definitions) applyPolicies(definitions.policies, monitor);
    briefAdapters(monitor, this.folder, rules.queueKeys.length + rules.bodies.length > 0);
    await this.flush();
  }

  /** Before the last look at the queues, which may then ask about every one of them. */
  async reviewTopology(): Promise<void> {
    this.queueAsker.isLastLook = true;
    this.monitor.declare(await missingDeadLetterExchanges(this.monitor.ledger.topology, this.inspector));
  }

  /** A connection to the application's broker, closed with the testbed. */
  async connect(name: string): Promise<ChannelModel> {
    const connection = await connect(this.brokerUrl, name);
    this.#undo.push(() => disconnect(connection));
    return connection;
  }

  async flush(closing = false): Promise<Map<string, number>> {
    const { workers } = this.fleet;
    await Promise.all(workers.map((worker) => worker.buryChildren()));
    const awaited = (): string[] => {
      // A paused probe can't answer.
      const mute = new Set(
        workers.flatMap(({ isPaused, spec, attachment }) =>
          isPaused && spec.adapter !== 'proxy' ? attachment.incarnations : [],
        ),
      );
      const known = [...this.monitor.ledger.incarnations.values()].flatMap(({ id, instance }) =>
        instance === '' || (this.isAttached && this.monitor.registry.isSilent(id, nowMs())) ? [] : [id],
      );
      return [...workers.flatMap((worker) => worker.attachment.incarnations), ...known].filter(
        (id) => !mute.has(id),
      );
    };
    return this.monitor.flush(awaited, closing, this.signal);
  }

  queueStates(names: Iterable<string>): Promise<Map<string, QueueState>> {
    return this.queueAsker.states(names, this.signal);
  }

  /** The recording ends first: what the components do as they are stopped is no part of the run. */
  async stop(): Promise<void> {
    try {
      await this.#recorder?.close();
    } finally {
      for (const step of this.#undo.toReversed()) await step().catch(this.#options.onError);
    }
  }
}
