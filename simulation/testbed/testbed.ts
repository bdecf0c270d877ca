import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { nowMs } from '../../base/clock.js';
import { ScratchFile } from '../../base/files/scratch-file.js';
import { Ledger } from '../../ledger/fold/ledger.js';
import { PartitionedLedger } from '../../ledger/fold/partitioned-ledger.js';
import type { LifecycleRules } from '../../ledger/context/judging-context.js';
import type { Constraint } from '../../constraints/variables.js';
import { TestbedFolder } from '../../reporting/testbed-folder.js';
import type { Settings } from '../../runtime/settings.js';
import type { Recorder } from '../recording/recording.js';
import { constraintsOf, withoutPath } from '../scenario/checks-section.js';
import { rulesOf, type Scenario } from '../scenario/scenario.js';
import { allNames } from '../scenario/system-section.js';
import type { Workload } from '../workload/workload.js';
import { ApplicationBroker } from './broker/application-broker.js';
import type { Broker } from './broker/broker.js';
import type { Stack } from './compose/stack.js';
import { RunDetector } from './instruments/run-detector.js';
import type { Launchers } from './instruments/launchers.js';
import type { ServiceContext } from './instruments/service.js';
import { CommandSender } from './monitor/command-sender.js';
import { Monitor } from './monitor/monitor.js';
import { RunConnection } from './monitor/run-connection.js';
import { RunReporter } from './monitor/run-reporter.js';
import type { Cleanup } from './processes/cleanup.js';
import { Shell, type ShellOptions } from './processes/shell.js';
import type { Supervisor } from './processes/supervisor.js';
import { directVariables, nodeVariables } from './processes/variables.js';
import { Shovels } from './shovels/shovels.js';
import { AttachedSystem } from './systems/attached-system.js';
import { StartedSystem } from './systems/started-system.js';
import { QueueAsker } from './topology/queue-asker.js';
import { TopologySync } from './topology/topology-sync.js';

/**
 * The parts that one run works with, wired together. It has no behaviour of its own: each step of a run picks the few
 * parts that it needs, and faults get them through narrower interfaces still.
 */
export interface Testbed {
  readonly scenario: Scenario;
  readonly rules: LifecycleRules;
  readonly constraints: Constraint[];
  readonly workload: Workload;
  readonly system: StartedSystem | AttachedSystem;
  readonly broker: ApplicationBroker;
  readonly queues: QueueAsker;
  readonly topologySync: TopologySync;
  readonly shovels: Shovels;
  readonly connection: RunConnection;
  readonly monitor: Monitor;
  readonly reporter: RunReporter;
  readonly commands: CommandSender;
  /** Only a scenario with `situations` has one. */
  readonly detector: RunDetector | undefined;
  /** Only a scenario with `system.compose` has one. */
  readonly stack: Stack | undefined;
  readonly shell: Shell;
  readonly folder: TestbedFolder;
  /** Aborted when the run is interrupted, has failed, or is over. */
  readonly signal: AbortSignal;
}

export interface TestbedOptions {
  scenario: Scenario;
  workload: Workload;
  /** Gets every batch of observations. A system that is only kept going or listened to has none. */
  recorder: Recorder | undefined;
  outputs: Pick<ShellOptions, 'logs' | 'scratch' | 'masks'>;
  /** Only listen to a system that is already running, without lending its adapters the scenario's rules. */
  isListening: boolean;
  /** A console or a metrics server follows the run. */
  isObserved: boolean;
  /** Someone may add faults from the console. */
  isInteractive: boolean;
  /** The proxy writes each message and each write, whole, to the testbed's folder. */
  logsTraffic: boolean;
  broker: Broker;
  /** The run's containers, if the scenario has a compose file. */
  stack: Stack | undefined;
  /** The application's vhost, and that of EventSim's own exchanges. On a cluster they differ. */
  brokerUrl: string;
  monitoringUrl: string;
  settings: Settings;
  supervisor: Supervisor;
  launchers: Launchers;
  /** Gets a step for everything that is started. The caller runs it, also when starting has failed. */
  cleanup: Cleanup;
  signal: AbortSignal;
  /** For a failure in the background, which ends the run. */
  onError: (error: unknown) => void;
}

type Monitoring = Pick<Testbed, 'connection' | 'monitor' | 'reporter' | 'commands'>;

function createMonitoring({
  scenario,
  settings,
  monitoringUrl,
  recorder,
  onError,
}: TestbedOptions): Monitoring {
  const { system, situationNames } = scenario;
  const runId = randomBytes(6).toString('hex');
  const scope = { system: system.name, systemVersion: system.version, run: system.isRunning ? '' : runId };
  const { maxMessageBytes } = settings;
  // A run keeps every lifecycle to its end. With no recording, the old ones are closed and forgotten.
  const ledger = recorder ? new PartitionedLedger(new ScratchFile()) : new Ledger();
  const monitor = new Monitor({
    scope,
    ledger,
    maxMessageBytes,
    componentNames: allNames(system),
    situationNames,
    onError,
  });
  const connection = new RunConnection({
    scope,
    runId,
    brokerUrl: monitoringUrl,
    onUp: () => monitor.registry.restartTimeouts(nowMs()),
    onMessage(message, ack) {
      const batch = monitor.take(message, nowMs());
      if (batch && recorder) recorder.write(batch, ack);
      else ack();
    },
  });
  const reporter = new RunReporter(connection, onError);
  return { connection, monitor, reporter, commands: new CommandSender(connection, monitor, reporter) };
}

/** Wires the parts, and starts none of them. Listeners that must hear everything are added before `startTestbed`. */
export function createTestbed(options: TestbedOptions): Testbed {
  const { scenario, workload, brokerUrl, monitoringUrl, supervisor, launchers, cleanup, signal, onError } =
    options;
  const monitoring = createMonitoring(options);
  const { connection, monitor, reporter } = monitoring;
  const rules = rulesOf(scenario);
  const constraints = constraintsOf(scenario.constraints, allNames(scenario.system)).map(withoutPath);

  const broker = new ApplicationBroker({
    ...options.broker,
    url: brokerUrl,
    monitoringUrl,
    isConnected: () => connection.isUp,
    isConsumed: (queue) =>
      monitor.registry
        .alive(nowMs())
        .some(({ components }) => components.some(({ consumes }) => consumes.includes(queue))),
    cleanup,
    signal,
  });
  const { folder: cwd, system: spec } = scenario;
  const variables = {
    ...nodeVariables(broker.cluster?.shared.nodeUrls ?? [brokerUrl]),
    ...directVariables(spec.dependencies, brokerUrl),
    ...options.stack?.variables,
  };
  const shell = new Shell({
    supervisor,
    cwd,
    ...options.outputs,
    fileVariables: scenario.fileVariables,
    env: spec.env,
    variables,
    brokerUrl,
    signal,
  });
  cleanup.add(() => shell.stop());
  cleanup.add(() => connection.close());
  cleanup.add(() => reporter.end());

  const services: ServiceContext = {
    supervisor,
    launchers,
    folder: new TestbedFolder(supervisor.temporaryFolder()),
    brokerUrl,
    env: {
      EVENTSIM_BROKER_URL: monitoringUrl,
      EVENTSIM_UPSTREAM_URL: brokerUrl,
      EVENTSIM_SYSTEM: connection.scope.system,
      EVENTSIM_SYSTEM_VERSION: connection.scope.systemVersion,
      EVENTSIM_RUN: connection.scope.run,
    },
    logPath: (name) => shell.logPath(name),
    cleanup,
    signal,
  };
  const { inspector } = broker;
  const shovels = new Shovels({ ...monitoring, scenario, broker: options.broker, inspector, signal });
  const parts = { ...monitoring, scenario, rules, constraints, broker, shovels, shell, signal };
  const system = spec.isRunning
    ? new AttachedSystem({ ...parts, cleanup }, options.isListening)
    : new StartedSystem({
        ...parts,
        workload,
        logsTraffic: options.logsTraffic,
        setPolicies: (policies) => options.broker.setPolicies(policies),
        services,
        stack: options.stack,
        isObserved: options.isObserved,
        isInteractive: options.isInteractive,
        cleanup,
        onError,
      });
  const topologySync = new TopologySync({
    ...monitoring,
    statedDefinitions: scenario.definitions,
    exportDefinitions: () => options.broker.definitions(),
    startShovels: () => shovels.startRest(),
    rules,
    inspector,
    folder: services.folder,
    flush: () => system.flush(),
  });
  const { situations } = scenario;
  const detector =
    situations === undefined ? undefined : new RunDetector(resolve(cwd, situations), scenario, services);
  const queues = new QueueAsker(broker, monitor, signal);
  return {
    ...parts,
    workload,
    system,
    queues,
    topologySync,
    detector,
    stack: options.stack,
    folder: services.folder,
  };
}

/** Resolves when the system is ready for traffic. */
export async function startTestbed({ broker, connection, system, detector }: Testbed): Promise<void> {
  await broker.inspector.open();
  await connection.open();
  await system.start();
  // The detector comes last: the exchanges that it reads exist by now, and it can't take the start for a situation.
  await detector?.start();
}
