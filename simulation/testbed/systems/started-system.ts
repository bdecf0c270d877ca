import { resolve } from 'node:path';
import { nowMs } from '../../../base/clock.js';
import { draw } from '../../../base/draw.js';
import type { Constraint } from '../../../constraints/variables.js';
import { type AnyFaultCommand, faultMessageOf } from '../../../schemas/fault-command.js';
import type { Heartbeat, Rules } from '../../../schemas/generated.js';
import { exchanges } from '../../../schemas/routing.js';
import { faultsIn } from '../../scenario/faults-section.js';
import type { Workload } from '../../workload/workload.js';
import type { ApplicationBroker } from '../broker/application-broker.js';
import type { Broker } from '../broker/broker.js';
import { importDefinitions } from '../broker/import-definitions.js';
import type { Stack } from '../compose/stack.js';
import { Fleet } from '../fleet/fleet.js';
import { ProbeAttachment } from '../fleet/probe-attachment.js';
import { ProxyAttachment } from '../fleet/proxy-attachment.js';
import { unobserved } from '../fleet/unobserved-attachment.js';
import { WithDependencies } from '../fleet/with-dependencies.js';
import { startRunProxy } from '../instruments/run-proxy.js';
import { RunTool } from '../instruments/run-tool.js';
import type { ServiceContext } from '../instruments/service.js';
import type { RunReporter } from '../monitor/run-reporter.js';
import type { Supervised } from '../processes/supervisor.js';
import type { Shovels } from '../shovels/shovels.js';
import type { InstrumentFailures, SystemParts, SystemUnderTest } from './system-under-test.js';

export interface StartedSystemParts extends SystemParts {
  constraints: readonly Constraint[];
  workload: Workload;
  logsTraffic: boolean;
  reporter: RunReporter;
  broker: ApplicationBroker;
  setPolicies: Broker['setPolicies'];
  shovels: Shovels;
  services: ServiceContext;
  stack: Stack | undefined;
  /** A console or a metrics server follows the run, and shows what the Tool finds. */
  isObserved: boolean;
  /** Someone may add faults from the console. */
  isInteractive: boolean;
  onError: (error: unknown) => void;
}

/** How many instances of each component someone at the console can scale to. */
const mostInstancesByHand = 6;
const maxKeysPreviewed = 1000;

/** A system whose components the run starts, together with the proxy and the Tool if they are needed. */
export class StartedSystem implements SystemUnderTest {
  readonly isAttached = false;
  readonly idSuffix = '';
  readonly joinPoint = { baselines: [] };
  readonly fleet: Fleet;
  readonly #parts: StartedSystemParts;
  readonly #rules: Rules;
  readonly #tool: RunTool;
  #proxy: Supervised | undefined;

  constructor(parts: StartedSystemParts) {
    const { scenario, rules, connection, monitor, services, onError } = parts;
    const metamodels = scenario.system.metamodels.map((file) => resolve(scenario.folder, file));
    this.#parts = parts;
    this.#rules = { ...connection.scope, ...rules };
    this.#tool = new RunTool({ metamodels, rules: this.#rules, connection, monitor, services, onError });
    this.fleet = fleetOf(parts);
  }

  get alive(): Heartbeat[] {
    return this.#parts.monitor.registry.alive(nowMs()).filter(({ instance }) => !this.fleet.isOut(instance));
  }

  get heldUpUntilMs(): number {
    const { isRecovering, workers } = this.fleet;
    const shovelsMs = this.#parts.shovels.running.map(({ heldUpUntilMs }) => heldUpUntilMs);
    return isRecovering
      ? nowMs()
      : Math.max(this.#tool.awaitedUntilMs, ...shovelsMs, ...workers.map(({ changedAtMs }) => changedAtMs));
  }

  get usesProxy(): boolean {
    const { workers } = this.fleet;
    return (
      workers.some(({ spec }) => spec.adapter === 'proxy') ||
      this.#parts.scenario.system.listen !== undefined ||
      this.alive.some(({ adapter }) => adapter === 'proxy')
    );
  }

  get toolUrl(): string | undefined {
    return this.#tool.url;
  }

  /** Jobs are not started here. They start with the traffic, in `Fleet.begin`. */
  async start(): Promise<void> {
    const { scenario, workload, broker, shell, services, stack, shovels, connection, cleanup, setPolicies } =
      this.#parts;
    const [{ definitions, system, faults }, { events }] = [scenario, workload];
    services.folder.postPreview({
      keys: events.slice(0, maxKeysPreviewed).flatMap(({ keys }) => keys),
      conditions: faultsIn(faults).flatMap(({ condition }) => condition ?? []),
      comparesOutputs: Boolean(scenario.lifecycle.compare),
      isOneAtATime: scenario.workload?.oneAtATime ?? false,
      logsTraffic: this.#parts.logsTraffic,
      lastingNames: [...workload.lastingNames],
    });
    services.folder.post('rules', 'Rules', this.#rules);
    // A Tool that monitors this broker sees the run's observations too, and needs the rules to count them rightly.
    connection.publish(exchanges.mutations, 'rules', 'Rules', this.#rules);
    await this.#admitToCluster();
    await stack?.create(this.fleet.workers);
    // This runs after the proxy has stopped, so that no fault can keep a shovel from closing its connections.
    cleanup.add(() => shovels.remove());
    [this.#proxy] = await Promise.all([
      startRunProxy(
        this.fleet.workers,
        shovels.planned,
        scenario,
        () => events.flatMap(({ keys }) => keys),
        services,
      ),
      this.#needsTool ? this.#tool.start() : undefined,
    ]);
    if (definitions) {
      await setPolicies(definitions.policies);
      await importDefinitions(definitions, await broker.connect('eventsim definitions'));
    }
    await stack?.startOthers(false);
    if (system.setup !== undefined) await shell.setUp(system.setup);
    await shovels.startBeforeComponents();
    cleanup.add(() => this.fleet.stop());
    await this.fleet.startServices(this.#parts.signal);
    await stack?.startOthers(true);
  }

  async flush(isClosing = false): Promise<Map<string, number>> {
    const { monitor, commands, signal } = this.#parts;
    const { workers } = this.fleet;
    await Promise.all(workers.map((worker) => worker.collectDeadProcesses()));
    const awaited = (): string[] => {
      // A probe is paused along with its process, and can't answer.
      const paused = new Set(
        workers.flatMap(({ isPaused, spec, attachment }) =>
          isPaused && spec.adapter !== 'proxy' ? attachment.incarnations : [],
        ),
      );
      const started = workers.flatMap(({ attachment }) => attachment.incarnations);
      const heard = [...monitor.ledger.incarnations.values()].filter(({ instance }) => instance !== '');
      return [...started, ...heard.map(({ id }) => id)].filter((id) => !paused.has(id));
    };
    return commands.flush(awaited, isClosing, signal);
  }

  /** The instances count their hits in the shared folder. The command goes there too, for an instance that restarts. */
  registerFault(command: AnyFaultCommand): AnyFaultCommand {
    const { name, value } = faultMessageOf(command);
    this.#parts.services.folder.post(command.id, name, value);
    return command;
  }

  unregisterFault(id: string): void {
    for (const name of ['FaultCommand', 'DependencyFaultCommand'] as const)
      this.#parts.services.folder.withdraw(id, name);
  }

  awaitInstruments(): Promise<void> {
    return this.#tool.awaitStart();
  }

  async instrumentFailures(): Promise<InstrumentFailures> {
    return {
      problems: (await this.#tool.hasFailed())
        ? ['The Tool stopped or hung during the run, so its checks were not made. See eventsim-tool.log.']
        : [],
      spoiled: [
        ...(this.#proxy?.exit ? ['The proxy stopped during the run. See eventsim-proxy.log.'] : []),
        ...(this.#parts.stack?.failures ?? []),
        ...this.#parts.shovels.doubts,
      ],
    };
  }

  /** The instances' first connections go to the nodes in turn, beginning with one that the seed picks. */
  async #admitToCluster(): Promise<void> {
    const {
      broker: { cluster },
      scenario,
      cleanup,
    } = this.#parts;
    if (!cluster) return;
    const first = Math.floor(draw(String(scenario.seed), 'first node') * cluster.size);
    for (const [index, worker] of this.fleet.workers.entries()) {
      cleanup.add(() => cluster.dismiss(worker.instance));
      worker.clusterUrls = await cluster.admit(worker.instance, first + index);
    }
  }

  /** The Tool checks a metamodel's constraints, and its changes may be what situation rules read. */
  get #needsTool(): boolean {
    const { scenario, isObserved } = this.#parts;
    const isPortGiven = process.env.EVENTSIM_PORT !== undefined;
    return (
      isObserved || isPortGiven || scenario.system.metamodels.length > 0 || scenario.situations !== undefined
    );
  }
}

function fleetOf(parts: StartedSystemParts): Fleet {
  const { scenario, constraints, monitor, commands, reporter, broker, services, isInteractive } = parts;
  const { folder, launchers } = services;
  const probes = {
    scope: monitor.scope,
    folder,
    inspector: broker.monitoringInspector,
    forward: reporter.forward.bind(reporter),
  };
  // A probe reports its component's state only in heartbeats, so a constraint on state needs them more often.
  const readsState = constraints.some(({ expression }) => /\bstates?\b/.test(expression));
  const mostInstances = (names: string[]): number =>
    Math.max(
      isInteractive ? mostInstancesByHand : 0,
      ...faultsIn(scenario.faults).map(
        (fault) => (names.includes(fault.components.component ?? '') && fault.mostInstances) || 0,
      ),
    );
  return Fleet.of(scenario.system, mostInstances, {
    shell: parts.shell,
    containers: parts.stack,
    attach(instance, { adapter }) {
      if (adapter === 'proxy') return new ProxyAttachment(instance, monitor, commands);
      const preload = adapter === 'node' ? launchers.register : undefined;
      const own = adapter === 'none' ? unobserved : new ProbeAttachment(instance, preload, probes);
      if (Object.keys(scenario.system.dependencies).length === 0) return own;
      return new WithDependencies(own, new ProxyAttachment(instance, monitor, commands));
    },
    env: {
      ...services.env,
      EVENTSIM_TESTBED: folder.path,
      EVENTSIM_FAULTS: 'on',
      ...(readsState ? { EVENTSIM_HEARTBEAT_INTERVAL: '250ms' } : {}),
    },
    heartbeats: () => monitor.registry.alive(nowMs()),
    onError: parts.onError,
    signal: parts.signal,
  });
}
