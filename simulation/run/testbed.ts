import { randomBytes } from 'node:crypto';
import type { ChannelModel } from 'amqplib';
import type { LifecycleRules, QueueState } from '../../ledger/survey.js';
import { connect, disconnect } from '../../runtime/link.js';
import type { Settings } from '../../runtime/settings.js';
import { TestbedFolder } from '../../runtime/testbed-folder.js';
import { packBatch } from '../../schemas/batch.js';
import { encode } from '../../schemas/codec.js';
import { rulesOf, type Scenario } from '../scenario/scenario.js';
import type { Broker } from '../testbed/broker/broker.js';
import { Fleet } from '../testbed/fleet.js';
import { importDefinitions } from '../testbed/import-definitions.js';
import { Inspector } from '../testbed/inspector.js';
import type { Launchers } from '../testbed/launchers.js';
import { ProbeAttachment } from '../testbed/probe-attachment.js';
import { ProxyAttachment } from '../testbed/proxy-attachment.js';
import { type ServiceContext, startProxy, startTool } from '../testbed/services.js';
import { Shell } from '../testbed/shell.js';
import type { Supervised, Supervisor } from '../testbed/supervisor.js';
import { declarationsIn } from './declared.js';
import { Monitor } from './monitor.js';
import { Recorder } from './recording.js';

export interface TestbedOptions {
  scenario: Scenario;
  runFolder: string;
  broker: Broker;
  brokerUrl: string;
  settings: Settings;
  supervisor: Supervisor;
  launchers: Launchers;
  signal: AbortSignal;
  onError: (error: unknown) => void;
}

const maxQueuesInspected = 2000;

/** Everything that is started for one run, and stopped after it. */
export class Testbed {
  readonly scenario: Scenario;
  readonly rules: LifecycleRules;
  readonly signal: AbortSignal;
  readonly folder: TestbedFolder;
  readonly shell: Shell;
  readonly monitor: Monitor;
  readonly inspector: Inspector;
  readonly fleet: Fleet;
  knowsBindings = false;
  readonly #options: TestbedOptions;
  readonly #env: Record<string, string>;
  readonly #recorder: Recorder;
  readonly #undo: (() => Promise<unknown>)[] = [];

  #proxy: Supervised | undefined;

  static async open(options: TestbedOptions): Promise<Testbed> {
    return new Testbed(options, await connect(options.brokerUrl, 'eventsim inspector'));
  }

  private constructor(options: TestbedOptions, connection: ChannelModel) {
    const { scenario, runFolder, brokerUrl, supervisor, launchers, signal, onError } = options;
    const { system } = scenario;
    const scope = { system: system.name, systemVersion: system.version, run: randomBytes(6).toString('hex') };
    this.#options = options;
    this.scenario = scenario;
    this.rules = rulesOf(scenario);
    this.signal = signal;
    this.folder = new TestbedFolder(supervisor.temporaryFolder());
    this.shell = new Shell({
      supervisor,
      cwd: scenario.folder,
      runFolder,
      env: system.env,
      brokerUrl,
      signal,
    });
    this.inspector = new Inspector(connection);
    this.#recorder = new Recorder(runFolder, onError);
    const { maxMessageBytes } = options.settings;
    this.monitor = new Monitor({ scope, brokerUrl, maxMessageBytes, recorder: this.#recorder, onError });
    this.#env = {
      EVENTSIM_BROKER_URL: brokerUrl,
      EVENTSIM_SYSTEM: scope.system,
      EVENTSIM_SYSTEM_VERSION: scope.systemVersion,
      EVENTSIM_RUN: scope.run,
    };
    const { folder, inspector, monitor } = this;
    const probes = { scope, folder, inspector, forward: monitor.forward.bind(monitor) };
    this.fleet = new Fleet(system, {
      shell: this.shell,
      attach: (instance, { adapter }) =>
        adapter === 'proxy'
          ? new ProxyAttachment(instance, monitor)
          : new ProbeAttachment(instance, adapter === 'node' ? launchers.register : undefined, probes),
      env: { ...this.#env, EVENTSIM_TESTBED: folder.path, EVENTSIM_FAULTS: 'on' },
      instances: () => [...monitor.instances.values()],
      onError,
      signal,
    });
    this.#undo.push(
      () => disconnect(connection),
      () => this.shell.stop(),
      () => this.monitor.close(),
    );
  }

  /** Resolves when every component that is no job is ready. */
  async start(): Promise<void> {
    const { monitor, scenario } = this;
    await monitor.open();
    const rules = { ...monitor.scope, ...this.rules };
    this.folder.post('rules', 'Rules', rules);
    await this.#startServices();
    const { definitions, system } = scenario;
    if (definitions) {
      await this.#options.broker.setPolicies(definitions.policies);
      await importDefinitions(definitions, await this.connect('eventsim definitions'));
    }
    if (system.setup !== undefined) await this.shell.setUp(system.setup);
    monitor.mutate({
      ...monitor.scope,
      op: 'add',
      class: 'Rules',
      id: 'rules',
      version: 0,
      payload: encode('Rules', rules),
    });
    this.#undo.push(() => this.fleet.stop());
    await this.fleet.startServices();
  }

  get usesProxy(): boolean {
    return this.#proxy !== undefined;
  }

  get hasLostProxy(): boolean {
    return this.#proxy?.exit !== undefined;
  }

  /** The ledger learns what was declared behind the adapters' backs, and the adapters where each publish goes. */
  async shareTopology(): Promise<void> {
    const { monitor, rules } = this;
    const exported = await this.#options.broker.definitions();
    const definitions = exported ?? this.scenario.definitions;
    this.knowsBindings = exported !== undefined;
    if (definitions) monitor.declare(declarationsIn(definitions));
    await this.flush();
    if (rules.queueKeys.length + rules.bodies.length === 0) return;
    const batch = packBatch(
      { ...monitor.identity, first: 0, ending: null, sentAtMs: null },
      monitor.declared,
    );
    this.folder.post('topology', 'ObservationBatch', batch);
    monitor.command('ObservationBatch', batch);
    await this.flush();
  }

  /** A connection to the application's broker, closed with the testbed. */
  async connect(name: string): Promise<ChannelModel> {
    const connection = await connect(this.#options.brokerUrl, name);
    this.#undo.push(() => disconnect(connection));
    return connection;
  }

  async flush(closing = false): Promise<Map<string, number>> {
    const { workers } = this.fleet;
    await Promise.all(workers.map((worker) => worker.buryChildren()));
    const started = (): string[] => workers.flatMap((worker) => worker.attachment.incarnations);
    return this.monitor.flush(started, closing, this.signal);
  }

  /** A queue that can't be asked about is left out, and so may hold anything. */
  async queueStates(names: Iterable<string>): Promise<Map<string, QueueState>> {
    const { incarnations, topology } = this.monitor.ledger;
    const states = new Map<string, QueueState>();
    for (const name of [...names].slice(0, maxQueuesInspected)) {
      const state = await this.inspector.queue(name).catch(() => undefined);
      this.signal.throwIfAborted();
      if (state === 'exclusive') {
        // Its owner is alive, and can be behind only if it has its hands full.
        const owners = [...incarnations.values()].filter(
          ({ ending, components }) =>
            !ending && topology.consumersOf(name).some((owner) => components.has(owner)),
        );
        states.set(name, {
          exists: true,
          consumers: 1,
          depth: Number(owners.some(({ inFlight }) => inFlight > 0)),
        });
      } else if (state) states.set(name, state);
    }
    return states;
  }

  /** The recording ends first: what the components do as they are stopped is no part of the run. */
  async stop(): Promise<void> {
    const steps = [() => this.#recorder.close(), ...this.#undo.toReversed()];
    for (const step of steps) await step().catch(this.#options.onError);
  }

  async #startServices(): Promise<void> {
    const { supervisor, launchers, signal, brokerUrl } = this.#options;
    const context = (onStarted?: (service: Supervised) => void): ServiceContext => ({
      supervisor,
      launchers,
      signal,
      folder: this.folder.path,
      env: { ...this.#env, EVENTSIM_UPSTREAM_URL: brokerUrl },
      logPath: (name) => this.shell.logPath(name),
      onStarted: (service) => {
        onStarted?.(service);
        this.#undo.push(() => service.stop());
      },
    });
    const { listen } = this.scenario.system;
    const own = this.fleet.workers.flatMap(({ name, instance, spec }) =>
      spec.adapter === 'proxy' ? [{ port: 0, ...spec.listen, component: name, instance }] : [],
    );
    const listeners = listen ? [...own, listen] : own;
    const proxying =
      listeners.length > 0
        ? startProxy(
            listeners,
            context((proxy) => (this.#proxy = proxy)),
          )
        : [];
    const [bound] = await Promise.all([proxying, startTool(context())]);
    for (const { instance, attachment } of this.fleet.workers) {
      const listener = bound.find((other) => other.instance === instance);
      if (listener && attachment instanceof ProxyAttachment) attachment.listensAt(listener, brokerUrl);
    }
  }
}
