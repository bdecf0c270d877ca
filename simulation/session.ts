import { setMaxListeners } from 'node:events';
import { resolve } from 'node:path';
import { InputError } from '../schemas/errors.js';
import type { Settings } from '../runtime/settings.js';
import { counted, plain } from '../schemas/text.js';
import { judgeRecording } from './report/judge-recording.js';
import { type Progress, silentProgress } from './report/progress.js';
import type { Report } from './report/report.js';
import { experiment } from './run/experiment.js';
import { goOn } from './run/endless.js';
import type { Onlooker } from './run/onlooker.js';
import { newOutFolder, prepareOutFolder } from './run/out-folder.js';
import { writeManifest } from './run/recording.js';
import { Testbed } from './run/testbed.js';
import type { Mode } from './run/testbed-options.js';
import { Watch } from './run/watch.js';
import { faultsIn } from './scenario/faults-section.js';
import type { Scenario } from './scenario/scenario.js';
import type { Broker } from './testbed/broker/broker.js';
import { provideBroker } from './testbed/broker/provide.js';
import type { Launchers } from './testbed/launchers.js';
import { Supervisor } from './testbed/supervisor.js';
import { eventsOf, type WorkloadEvent } from './workload/events.js';

export interface SessionOptions {
  settings: Settings;
  launchers: Launchers;
  progress: Progress;
  /** Tell only of the broker, and not of each run. */
  isTerse?: boolean;
  /** Aborting it heals the faults, stops what was started, and rejects the run. */
  signal: AbortSignal;
  onlooker?: Onlooker | undefined;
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

  constructor(options: SessionOptions) {
    this.#options = options;
  }

  /** `cutShort` ends it as the session's signal would. Give each run of a session the same one. */
  async run(scenario: Scenario, out?: string, cutShort?: AbortSignal): Promise<Report> {
    checkBroker(scenario, this.#options.settings);
    const events = scenario.workload ? eventsOf(scenario.workload, scenario) : [];
    const folder = out === undefined ? newOutFolder() : resolve(out);
    prepareOutFolder(folder);
    const [progress, { onlooker }] = [this.#progress, this.#options];
    const manifest = await this.#onTestbed(
      { mode: 'run', scenario, events, runFolder: folder },
      (testbed, watch, onError) => experiment(testbed, watch, progress, onError, onlooker),
      cutShort,
    );
    writeManifest(folder, manifest);
    const report = await judgeRecording(folder, { keep: true });
    onlooker?.judged(report);
    return report;
  }

  /** Keeps the system going, or just listens to it, until the session's signal is aborted. It then rejects. */
  async attend(scenario: Scenario, mode: Exclude<Mode, 'run'>): Promise<void> {
    checkBroker(scenario, this.#options.settings);
    const events = scenario.workload ? eventsOf(scenario.workload, scenario) : [];
    const runFolder = (this.#supervisor ??= new Supervisor()).temporaryFolder();
    prepareOutFolder(runFolder);
    await this.#onTestbed({ mode, scenario, events, runFolder }, async (testbed, watch, onError) => {
      await goOn(mode, testbed, watch, onError, this.#options.onlooker);
      testbed.signal.throwIfAborted();
    });
  }

  async close(): Promise<void> {
    try {
      await this.#broker?.stop();
    } finally {
      await this.#supervisor?.close();
    }
  }

  get #progress(): Progress {
    return this.#options.isTerse ? silentProgress : this.#options.progress;
  }

  async #onTestbed<Result>(
    plan: { mode: Mode; scenario: Scenario; events: WorkloadEvent[]; runFolder: string },
    use: (testbed: Testbed, watch: Watch, onError: (error: unknown) => void) => Promise<Result>,
    cutShort?: AbortSignal,
  ): Promise<Result> {
    const [progress, { settings, launchers, onlooker }] = [this.#progress, this.#options];
    // Work in the background fails the run through this, and ends with it.
    const failure = new AbortController();
    const onError = (error: unknown): void => failure.abort(error);
    // The broker outlasts this run, and may be restarted in a later one.
    const lasting = AbortSignal.any([this.#options.signal, ...(cutShort ? [cutShort] : [])]);
    const signal = AbortSignal.any([lasting, failure.signal]);
    // Every instance waits on it.
    setMaxListeners(0, signal);
    const supervisor = (this.#supervisor ??= new Supervisor());
    this.#broker ??= await provideBroker({
      settings,
      supervisor,
      signal: lasting,
      say: (line) => this.#options.progress.say(line),
    });
    const brokerUrl = await this.#broker.addressForRun();

    const testbed = await Testbed.open({
      ...plan,
      isInteractive: onlooker?.isInteractive ?? false,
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
      testbed.monitor.rowListeners.add((rows) => watch.take(rows));
      progress.say(
        testbed.isVisiting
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
    }
  }
}
