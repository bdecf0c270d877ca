import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { nowMs } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import { newOutFolder, OutFolder } from '../recording/out/out-folder.js';
import { judgeAndWriteReport } from '../render/report-files.js';
import { type Progress, silentProgress } from '../render/progress.js';
import type { Report } from '../recording/report.js';
import { backwards, Experiment } from './experiment.js';
import { ownReference, type RunClean } from './outputs/own-reference.js';
import { compareRun } from './outputs/compare-run.js';
import { keepGoing } from './endless.js';
import type { Mode, RunContext, RunObserver } from './run-observer.js';
import { Recorder, writeManifest } from '../recording/recording.js';
import { createTestbed, startTestbed, type Testbed } from '../testbed/testbed.js';
import { DeclareRaceError } from '../testbed/fleet/declare-race.js';
import { Cleanup } from '../testbed/processes/cleanup.js';
import type { RunnableScenario } from '../actions/load-scenario.js';
import { VhostLock } from '../testbed/broker/vhost-lock.js';
import type { RunOptions, SessionOptions } from './session-options.js';
import { Watch } from './watch.js';
import { checkBroker } from './check-broker.js';
import type { Scenario } from '../scenario/scenario.js';
import { withShovelPlugin } from '../scenario/shovels.js';
import type { Broker } from '../testbed/broker/broker.js';
import { provideBroker, shortfallOf } from '../testbed/broker/provide.js';
import { type ComposeProject, ComposeProjects, withFileBroker } from '../testbed/compose/plan/project.js';
import { Stack } from '../testbed/compose/stack.js';
import { masksOf, passwordsOf } from '../testbed/processes/masks.js';
import { Supervisor } from '../testbed/processes/supervisor.js';
import { Workload } from '../workload/workload.js';

interface Plan extends Pick<RunContext, 'mode' | 'scenario'> {
  workload: Workload;
  observer: RunObserver | undefined;
  /** The folder of the recording. Only a run has one. */
  recordInto?: string;
  places: { logs: string; scratch: string };
}

/**
 * The way into the Simulation: it runs scenarios, one after another, on one broker. For each it builds a testbed,
 * runs an `Experiment` on that, writes the recording, and has the recording judged. Unless the settings name a broker,
 * the first run starts a private one, which later runs reuse. Every process is started through a supervisor, which
 * stops them all even if this process is killed.
 *
 * ```ts
 * const session = new Session({ settings, launchers, progress, signal });
 * try {
 *   const { verdict } = await session.run(await loadScenario('scenario.yaml'));
 * } finally {
 *   await session.close();
 * }
 * ```
 */
export class Session {
  readonly #options: SessionOptions;
  readonly #warnings = new Set<string>();
  readonly #forks: Session[] = [];
  #projects = new ComposeProjects();
  #supervisor: Supervisor | undefined;
  #broker: Broker | undefined;
  #vhostLock: VhostLock | undefined;
  /** Why the last run may not have been alone on a borrowed broker. */
  #brokerDoubt: string | undefined;

  constructor(options: SessionOptions) {
    this.#options = options;
  }

  /** `out` is a folder's path, or a folder that the caller has claimed already. The run releases it. */
  async run(scenario: RunnableScenario, out?: string | OutFolder, options: RunOptions = {}): Promise<Report> {
    try {
      return await this.#runOnce(scenario, out, options);
    } catch (error) {
      if (!(error instanceof DeclareRaceError)) throw error;
      this.#progress.say(
        'Starting again, since RabbitMQ refused a queue that may have been declared twice at once',
      );
      return this.#runOnce(scenario, out instanceof OutFolder ? out.path : out, options);
    }
  }

  async #runOnce(
    scenario: RunnableScenario,
    out: string | OutFolder | undefined,
    { cutShort, workload: given, traffic, isPassDiscarded, onOutputs, isHidden }: RunOptions,
  ): Promise<Report> {
    const { settings, signal } = this.#options;
    const observer = isHidden ? undefined : this.#options.observer;
    let folder = typeof out === 'string' ? await OutFolder.claim(out, 'recording') : out;
    try {
      const workload = given ?? new Workload(scenario);
      checkBroker(scenario, settings, await this.isBrokerPrivate(scenario));
      const project = await this.#projectOf(scenario);
      folder ??= await OutFolder.claim(newOutFolder(), 'recording');
      const places = folder.makeRunFolders(passwordsOf(scenario, settings, project?.masks));
      this.lookAfter(folder);
      const { path } = folder;
      const compare =
        scenario.lifecycle.compare &&
        (onOutputs ?? (await ownReference(scenario, workload.events, this.#cleanRunsOf(scenario))));
      const { manifest, outputs } = await this.#onTestbed(
        { mode: 'run', scenario, workload, observer, recordInto: path, places },
        (context) =>
          Experiment.run(context, { ...this.#progress, warn: (line) => this.#warn(line) }, path, traffic),
        cutShort,
      );
      if (!folder.isHeld)
        throw new InputError(
          `Another run took over ${folder.path}, or the folder was removed, so this run has no verdict. Give each run its own --out.`,
        );
      const doubt = this.#brokerDoubt ?? (await this.#vhostLock?.doubt(signal));
      if (doubt !== undefined) manifest.spoiled.push(doubt);
      if (compare) manifest.comparison = await compareRun(path, { manifest, outputs }, workload, compare);
      writeManifest(folder.path, manifest);
      const report = await judgeAndWriteReport(folder.path, isPassDiscarded);
      folder.complete();
      observer?.judged(report);
      return report;
    } finally {
      folder?.release();
    }
  }

  /** Keeps the system going, or just listens to it, until the session's signal is aborted. It then rejects. */
  attend(scenario: RunnableScenario, mode: 'endless' | 'listening'): Promise<void> {
    return this.unrecorded(scenario, mode, async (context) => {
      await keepGoing(context);
      context.testbed.signal.throwIfAborted();
    });
  }

  /** Starts the system with no recording and no verdict, and stops it when `use` has ended. */
  async unrecorded<Result>(
    scenario: RunnableScenario,
    mode: Exclude<Mode, 'run'>,
    use: (context: RunContext) => Promise<Result>,
  ): Promise<Result> {
    const workload = new Workload(scenario);
    checkBroker(scenario, this.#options.settings, await this.isBrokerPrivate(scenario));
    const places = { logs: join(this.temporaryFolder(), 'logs'), scratch: this.temporaryFolder() };
    return this.#onTestbed({ mode, scenario, workload, observer: this.#options.observer, places }, use);
  }

  /** Has the supervisor finish and unlock the folder if this process is killed. */
  lookAfter(folder: OutFolder): void {
    this.#supervised.ownSealing(folder.sealing);
  }

  /** Makes a folder that is removed when the session ends. */
  temporaryFolder(): string {
    return this.#supervised.temporaryFolder();
  }

  /** Whether runs get an empty vhost, and may do anything to the broker. It starts none if the settings name none. */
  async isBrokerPrivate(scenario: Scenario): Promise<boolean> {
    return (
      this.#options.settings.brokerUrl === '' || (await this.startBroker(scenario)).takeDown !== undefined
    );
  }

  /** The first run does this by itself. */
  async startBroker(scenario: Scenario, signal = this.#options.signal): Promise<Broker> {
    const { settings, progress } = this.#options;
    const provision = { settings, supervisor: this.#supervised, signal, say: progress.say.bind(progress) };
    const whole = withShovelPlugin(withFileBroker(scenario, await this.#projectOf(scenario)));
    // An earlier scenario's broker may lack a plug-in or the nodes that this one needs.
    if (this.#broker && shortfallOf(this.#broker, whole) !== undefined) await this.#stopBroker();
    return (this.#broker ??= await provideBroker(provision, whole));
  }

  /** Makes a session with a broker of its own, for runs beside this one's. It ends with this one. */
  fork(): Session {
    const settings = { ...this.#options.settings, brokerUrl: '' };
    const fork = new Session({ ...this.#options, settings, observer: undefined });
    fork.#projects = this.#projects;
    this.#forks.push(fork);
    return fork;
  }

  async close(): Promise<void> {
    const forks = Promise.allSettled(this.#forks.map((fork) => fork.close()));
    try {
      await this.#stopBroker();
    } finally {
      await Promise.all([this.#supervisor?.close(), forks]);
    }
  }

  async #stopBroker(): Promise<void> {
    await this.#vhostLock?.release();
    await this.#broker?.stop();
    this.#vhostLock = this.#broker = undefined;
  }

  #cleanRunsOf(scenario: RunnableScenario): RunClean {
    return async (title, order, onOutputs) => {
      this.#progress.say(`${title}, for lifecycle.compare`);
      await this.run({ ...scenario, faults: [] }, this.temporaryFolder(), {
        traffic: order === 'reversed' ? backwards : undefined,
        onOutputs,
        isHidden: true,
        isPassDiscarded: true,
      });
    };
  }

  #projectOf(scenario: Scenario): Promise<ComposeProject | undefined> {
    const { progress, signal } = this.#options;
    return this.#projects.of(scenario, {
      supervisor: this.#supervised,
      signal,
      say: progress.say.bind(progress),
    });
  }

  get #supervised(): Supervisor {
    return (this.#supervisor ??= new Supervisor());
  }

  /** A warning is given even if the session is terse, but only for the first of its runs that has it. */
  #warn(line: string): void {
    if (!this.#warnings.has(line)) this.#options.progress.say(line);
    this.#warnings.add(line);
  }

  get #progress(): Progress {
    return this.#options.isTerse ? silentProgress : this.#options.progress;
  }

  async #onTestbed<Result>(
    { mode, scenario: stated, workload, observer, recordInto, places }: Plan,
    use: (context: RunContext) => Promise<Result>,
    cutShort?: AbortSignal,
  ): Promise<Result> {
    const [progress, { settings, launchers }] = [this.#progress, this.#options];
    // An error in the background aborts this, and so fails the run. It is also aborted at the end, to stop such work.
    const failure = new AbortController();
    const onError = (error: unknown): void => failure.abort(error);
    // The broker outlives this run, so it gets a signal that the end of the run does not abort.
    const lasting = AbortSignal.any([this.#options.signal, ...(cutShort ? [cutShort] : [])]);
    const project = await this.#projectOf(stated);
    const scenario = withFileBroker(stated, project);
    const broker = await this.startBroker(scenario, lasting);
    const signal = AbortSignal.any([lasting, failure.signal, ...(broker.gone ? [broker.gone] : [])]);
    // Every instance listens to this signal, and Node would warn of a leak at the eleventh.
    setMaxListeners(0, signal);
    const [brokerUrl, monitoringUrl = brokerUrl] = await Promise.all([
      broker.addressForRun(),
      broker.monitoringAddress?.(),
    ]);
    // A console that only listens needs no lock.
    if (broker.lockUrl && mode !== 'listening')
      this.#vhostLock ??= await VhostLock.take(broker.lockUrl, lasting);

    const cleanup = new Cleanup();
    const recorder = recordInto === undefined ? undefined : new Recorder(recordInto, onError);
    const outputs = { ...places, masks: [...masksOf(scenario, settings), ...(project?.masks ?? [])] };
    const shared = { scenario, outputs, brokerUrl, supervisor: this.#supervised, cleanup, signal, onError };
    let testbed: Testbed | undefined;
    try {
      const stack = project && (await Stack.plan({ ...shared, project, warn: (line) => this.#warn(line) }));
      testbed = createTestbed({
        ...shared,
        scenario: stack?.scenario ?? scenario,
        monitoringUrl,
        stack,
        workload,
        recorder,
        isListening: mode === 'listening',
        logsTraffic: mode === 'discovering',
        isObserved: observer !== undefined,
        isInteractive: observer?.isInteractive ?? false,
        broker,
        settings,
        launchers,
      });
      const { system, monitor, rules } = testbed;
      const watch = new Watch(monitor.ledger, rules, mode !== 'run');
      monitor.on('observations', (rows) => watch.take(rows, nowMs()));
      progress.say(
        system.isAttached
          ? `Joining the running system on ${broker.description}`
          : `Starting ${counted(system.fleet.services.length + system.fleet.jobs.length, 'instance')} on ${broker.description}`,
      );
      await startTestbed(testbed);
      const { baselines: _, ...joined } = system.joinPoint;
      Object.assign(watch.scope, joined);
      return await use({ mode, scenario, testbed, watch, observer, onError });
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      failure.abort();
      progress.show('');
      // The recording ends first, because what the components do while they are being stopped is no part of the run.
      await Promise.resolve(recorder?.close()).finally(() => cleanup.run(onError));
      this.#brokerDoubt = await broker.endRun?.();
      for (const line of testbed?.shell.failureLines ?? []) this.#options.progress.say(line);
    }
  }
}
