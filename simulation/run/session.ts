import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { nowMs } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import type { Settings } from '../../runtime/settings.js';
import { counted, plain } from '../../base/text.js';
import { newOutFolder, OutFolder } from '../recording/out/out-folder.js';
import { judgeAndWriteReport } from '../render/report-files.js';
import { type Progress, silentProgress } from '../render/progress.js';
import type { Report } from '../recording/report.js';
import { experiment } from './experiment.js';
import { goOn } from './endless.js';
import type { RunObserver } from './run-observer.js';
import { writeManifest } from '../recording/recording.js';
import { Testbed } from '../testbed/testbed.js';
import type { Mode, TestbedOptions } from '../testbed/testbed-options.js';
import { VhostLock } from '../testbed/broker/vhost-lock.js';
import { Watch } from './watch.js';
import { faultsIn } from '../scenario/faults-section.js';
import type { Scenario } from '../scenario/scenario.js';
import type { Broker } from '../testbed/broker/broker.js';
import { provideBroker } from '../testbed/broker/provide.js';
import type { Launchers } from '../testbed/instruments/launchers.js';
import { masksOf, passwordsOf } from '../testbed/processes/masks.js';
import { Supervisor } from '../testbed/processes/supervisor.js';
import { eventsOf } from '../workload/events.js';

export interface SessionOptions {
  settings: Settings;
  launchers: Launchers;
  progress: Progress;
  /** Tell only of the broker, and not of each run. */
  isTerse?: boolean;
  /** Aborting it heals the faults, stops what was started, and rejects the run. */
  signal: AbortSignal;
  observer?: RunObserver | undefined;
}

interface Plan extends Pick<TestbedOptions, 'mode' | 'scenario' | 'events' | 'runFolder'> {
  places: { logs: string; scratch: string };
}

/** Throws if the scenario can't, or may not, be run on the broker that the settings give. */
export function checkBroker(
  { system, faults }: Pick<Scenario, 'system' | 'faults'>,
  { brokerUrl, allowDestructive }: Settings,
): void {
  if (brokerUrl === '') {
    if (system.isRunning)
      throw new InputError(
        'With no system.components, the system must be running already: name its broker with --broker.',
      );
    return;
  }
  for (const { kind, label, demands } of faultsIn(faults)) {
    if (demands === 'ownBroker')
      throw new InputError(
        `${kind} works only on a broker that the run starts. Leave out --broker, or use exec.`,
      );
    if (demands === 'consent' && !allowDestructive)
      throw new InputError(
        `${kind} ${plain(label)} loses messages for good, on a broker that EventSim did not start. To allow that, give --allow-destructive.`,
      );
  }
}

/** Runs scenarios one after another on one broker, which it starts when the first needs it. */
export class Session {
  readonly #options: SessionOptions;
  #supervisor: Supervisor | undefined;
  #broker: Broker | undefined;
  #vhostLock: VhostLock | undefined;

  constructor(options: SessionOptions) {
    this.#options = options;
  }

  /**
   * `out` is a folder's path, or a folder that the caller has claimed already. The run releases it.
   * `cutShort` ends the run as the session's signal would. Give each run of a session the same one.
   */
  async run(scenario: Scenario, out?: string | OutFolder, cutShort?: AbortSignal): Promise<Report> {
    const { settings, observer, signal } = this.#options;
    let folder = typeof out === 'string' ? await OutFolder.claim(out, 'recording') : out;
    try {
      checkBroker(scenario, settings);
      const events = scenario.workload ? eventsOf(scenario.workload, scenario) : [];
      folder ??= await OutFolder.claim(newOutFolder(), 'recording');
      const places = folder.makeRunFolders(passwordsOf(scenario, settings));
      this.lookAfter(folder);
      const manifest = await this.#onTestbed(
        { mode: 'run', scenario, events, runFolder: folder.path, places },
        (testbed, watch, onError) => experiment(testbed, watch, this.#progress, onError, observer),
        cutShort,
      );
      if (!folder.isHeld)
        throw new InputError(
          `Another run took over ${folder.path}, or the folder was removed, so this run has no verdict. Give each run its own --out.`,
        );
      const doubt = await this.#vhostLock?.doubt(signal);
      if (doubt !== undefined) manifest.spoiled.push(doubt);
      writeManifest(folder.path, manifest);
      const report = await judgeAndWriteReport(folder.path);
      folder.complete();
      observer?.judged(report);
      return report;
    } finally {
      folder?.release();
    }
  }

  /** Keeps the system going, or just listens to it, until the session's signal is aborted. It then rejects. */
  async attend(scenario: Scenario, mode: Exclude<Mode, 'run'>): Promise<void> {
    checkBroker(scenario, this.#options.settings);
    const events = scenario.workload ? eventsOf(scenario.workload, scenario) : [];
    const runFolder = this.temporaryFolder();
    const places = { logs: join(runFolder, 'logs'), scratch: this.temporaryFolder() };
    await this.#onTestbed({ mode, scenario, events, runFolder, places }, async (testbed, watch, onError) => {
      await goOn(mode, testbed, watch, onError, this.#options.observer);
      testbed.signal.throwIfAborted();
    });
  }

  /** If we are killed, the folder is still finished and unlocked. */
  lookAfter(folder: OutFolder): void {
    this.#supervised.ownSealing(folder.sealing);
  }

  /** It is removed when the session ends. */
  temporaryFolder(): string {
    return this.#supervised.temporaryFolder();
  }

  async close(): Promise<void> {
    try {
      await this.#vhostLock?.release();
      await this.#broker?.stop();
    } finally {
      await this.#supervisor?.close();
    }
  }

  get #supervised(): Supervisor {
    return (this.#supervisor ??= new Supervisor());
  }

  get #progress(): Progress {
    return this.#options.isTerse ? silentProgress : this.#options.progress;
  }

  async #onTestbed<Result>(
    { places, ...plan }: Plan,
    use: (testbed: Testbed, watch: Watch, onError: (error: unknown) => void) => Promise<Result>,
    cutShort?: AbortSignal,
  ): Promise<Result> {
    const [progress, { settings, launchers, observer }] = [this.#progress, this.#options];
    // Work in the background fails the run through this, and ends with it.
    const failure = new AbortController();
    const onError = (error: unknown): void => failure.abort(error);
    // The broker outlasts this run, and may be restarted in a later one.
    const lasting = AbortSignal.any([this.#options.signal, ...(cutShort ? [cutShort] : [])]);
    const signal = AbortSignal.any([lasting, failure.signal]);
    // Every instance waits on it.
    setMaxListeners(0, signal);
    const supervisor = this.#supervised;
    this.#broker ??= await provideBroker({
      settings,
      supervisor,
      signal: lasting,
      say: (line) => this.#options.progress.say(line),
    });
    const brokerUrl = await this.#broker.addressForRun();
    // A broker that we started is ours alone, and a console that only listens harms nobody.
    if (settings.brokerUrl !== '' && plan.mode !== 'listening')
      this.#vhostLock ??= await VhostLock.take(brokerUrl, lasting);

    const testbed = await Testbed.open({
      ...plan,
      outputs: { ...places, masks: masksOf(plan.scenario, settings) },
      isInteractive: observer?.isInteractive ?? false,
      broker: this.#broker,
      brokerUrl,
      settings,
      supervisor,
      launchers,
      signal,
      onError,
    });
    try {
      const watch = new Watch(testbed.monitor.ledger, testbed.rules, plan.mode !== 'run');
      testbed.monitor.rowListeners.add((rows) => watch.take(rows, nowMs()));
      progress.say(
        testbed.isAttached
          ? `Joining the running system on ${this.#broker.description}`
          : `Starting ${counted(testbed.fleet.services.length + testbed.fleet.jobs.length, 'instance')} on ${this.#broker.description}`,
      );
      await testbed.start();
      return await use(testbed, watch, onError);
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      failure.abort();
      progress.show('');
      await testbed.stop();
      for (const line of testbed.shell.failureLines) this.#options.progress.say(line);
    }
  }
}
