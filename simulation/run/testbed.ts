import { randomBytes } from 'node:crypto';
import type { ChannelModel } from 'amqplib';
import type { LifecycleRules, QueueState } from '../../ledger/survey.js';
import { until } from '../../runtime/clock.js';
import { InputError } from '../../runtime/errors.js';
import { connect, disconnect } from '../../runtime/link.js';
import type { Settings } from '../../runtime/settings.js';
import { TestbedFolder } from '../../runtime/testbed-folder.js';
import { encode } from '../../schemas/codec.js';
import { rulesOf, type Scenario } from '../scenario/scenario.js';
import { Fleet } from '../testbed/fleet.js';
import { Inspector } from '../testbed/inspector.js';
import type { Launchers } from '../testbed/launchers.js';
import { endOfLog, watchFor } from '../testbed/log-file.js';
import { Shell } from '../testbed/shell.js';
import type { Supervisor } from '../testbed/supervisor.js';
import { Monitor } from './monitor.js';
import { Recorder } from './recording.js';

export interface TestbedOptions {
  scenario: Scenario;
  runFolder: string;
  brokerUrl: string;
  settings: Settings;
  supervisor: Supervisor;
  launchers: Launchers;
  signal: AbortSignal;
  onError: (error: unknown) => void;
}

const toolTimeoutMs = 60_000;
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
  readonly #options: TestbedOptions;
  readonly #env: Record<string, string>;
  readonly #recorder: Recorder;
  readonly #undo: (() => Promise<unknown>)[] = [];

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
    this.fleet = new Fleet(system, {
      scope,
      shell: this.shell,
      folder: this.folder,
      inspector: this.inspector,
      launchers,
      env: { ...this.#env, EVENTSIM_TESTBED: this.folder.path, EVENTSIM_FAULTS: 'on' },
      instances: () => [...this.monitor.instances.values()],
      forward: (batch) => this.monitor.forward(batch),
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
    const setup = scenario.system.setup;
    await Promise.all([this.#startTool(), setup === undefined ? undefined : this.shell.setUp(setup)]);
    const rules = { ...monitor.scope, ...this.rules };
    this.folder.post('rules', 'Rules', rules);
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

  /** A connection to the application's broker, closed with the testbed. */
  async connect(name: string): Promise<ChannelModel> {
    const connection = await connect(this.#options.brokerUrl, name);
    this.#undo.push(() => disconnect(connection));
    return connection;
  }

  async flush(closing = false): Promise<Map<string, number>> {
    const { workers } = this.fleet;
    await Promise.all(workers.map((worker) => worker.buryChildren()));
    const started = (): string[] => workers.flatMap((worker) => worker.incarnations);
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

  async #startTool(): Promise<void> {
    const { supervisor, launchers, runFolder, signal } = this.#options;
    const log = this.shell.logPath('eventsim-tool');
    const env = {
      ...process.env,
      ...this.#env,
      EVENTSIM_PORT: process.env.EVENTSIM_PORT ?? '0',
      EVENTSIM_LOG_LEVEL: 'info',
    };
    const tool = supervisor.spawn({
      command: process.execPath,
      args: launchers.tool,
      cwd: runFolder,
      env,
      log,
      graceMs: 0,
    });
    this.#undo.push(() => tool.stop());
    const isReady = watchFor('the Tool is ready', log, 0);
    const inTime = await until(() => tool.exit !== undefined || isReady(), {
      timeoutMs: toolTimeoutMs,
      signal,
    });
    if (tool.exit || !inTime) throw new InputError(`The Tool did not start. ${endOfLog(log)}`);
  }
}
