import { setMaxListeners } from 'node:events';
import { nowMs, sleep, until } from '../../../base/clock.js';
import { Condition, type ConditionResult } from '../../../constraints/condition.js';
import type { Reply } from '../../../schemas/generated.js';
import { faultKind, faultOf, type Observation } from '../../../schemas/observation.js';
import type { Action } from '../../actions/core/action.js';
import type { FaultRecord } from '../../recording/manifest.js';
import type { FaultEntry } from '../../scenario/faults-section.js';
import type { Testbed } from '../../testbed/testbed.js';
import { FaultActivation, type HealingTurn, remember } from './fault-activation.js';
import { FaultCommands } from './fault-commands.js';
import { actsFromStart, type PlannedFault, PlannedFaults } from './planned-fault.js';
import { noteAnswer } from './refusals.js';
import { runSchedule } from './schedule.js';

type RunnableEntry = FaultEntry<Action>;

export interface InjectorOptions {
  testbed: Testbed;
  faults: readonly RunnableEntry[];
  /** All keys of the run, if they are known beforehand. */
  keys: Iterable<string> | undefined;
  /** Evaluates each fault's `when`, and takes a sample whenever a fault starts or ends. */
  sampler: {
    take(): unknown;
    until(condition: Condition, signal: AbortSignal): Promise<ConditionResult>;
  };
  onError: (error: unknown) => void;
}

/** An entry of `faults` whose schedule has begun. */
export interface ScheduledEntry {
  entry: RunnableEntry;
  /** Those of its fault or, if it is a group, of every fault in it. */
  records: FaultRecord[];
  /** None of its faults is in force, and none is still to come. */
  readonly isOver: boolean;
  stop: () => void;
}

/** Starts each fault of a run at its time, and heals it when its time is up or the run ends. */
export class Injector {
  readonly #options: InjectorOptions;
  readonly #testbed: Testbed;
  readonly #faultCommands: FaultCommands;
  readonly #planned: PlannedFaults;
  readonly #scheduled: ScheduledEntry[] = [];
  readonly #activations = new Set<FaultActivation>();
  /** Those that `prepare` started ahead of their schedule. */
  readonly #prepared = new Map<PlannedFault, FaultActivation>();
  /** Aborted when the run begins to heal its faults. No fault starts after that. */
  readonly #healing = new AbortController();
  readonly #end = new AbortController();
  readonly #trafficEnd = new AbortController();
  readonly #work: Promise<unknown>[] = [];
  #changedAtMs = 0;

  constructor(options: InjectorOptions) {
    const { testbed, faults, keys } = options;
    this.#options = options;
    this.#testbed = testbed;
    this.#faultCommands = new FaultCommands(testbed);
    this.#planned = new PlannedFaults(testbed.scenario.seed);
    this.#planned.add(faults, keys, false);
    setMaxListeners(0, this.#healing.signal, this.#end.signal, this.#trafficEnd.signal);
    testbed.monitor.on('reply', (reply) => this.#noteReply(reply));
    testbed.monitor.on('observations', (rows, { instance }) => {
      this.#finishAimedKill(rows, instance);
      this.#noteStalls(rows, instance);
    });
  }

  get records(): FaultRecord[] {
    return this.#planned.all.map(({ record }) => record);
  }

  /** The entries whose schedule has begun, including those that were added from the console. */
  get scheduled(): readonly ScheduledEntry[] {
    return this.#scheduled;
  }

  /** The faults that have started and are not yet healed. */
  get activations(): FaultActivation[] {
    return [...this.#activations];
  }

  /** When a fault last started or ended in a way that can set events moving. */
  get changedAtMs(): number {
    return this.activations.some((activation) => activation.isBusy) ? nowMs() : this.#changedAtMs;
  }

  /** Until when any fault may be holding up a message that last moved at `movedAtMs`. */
  holdsUntilMs(movedAtMs: number): number {
    return Math.max(0, ...this.activations.map((activation) => activation.holdsUntilMs(movedAtMs)));
  }

  /** Puts in place, before the first event, the faults that act on events from the start. */
  async prepare(): Promise<void> {
    for (const planned of this.#planned.all) {
      if (!actsFromStart(planned)) continue;
      const activation = this.#activate(planned);
      this.#prepared.set(planned, activation);
      await (planned.spec.trigger ? activation.arm() : activation.start());
    }
    if (this.#prepared.size > 0) await this.#testbed.system.flush();
  }

  begin(): void {
    for (const entry of this.#options.faults) this.#schedule(entry);
  }

  /** Adds a fault to a run that is under way, with its `at` counted from now. Undefined if the run is being healed already. */
  add(entry: RunnableEntry): ScheduledEntry | undefined {
    if (this.#healing.signal.aborted) return undefined;
    this.#planned.add([entry], undefined, true);
    return this.#schedule(entry);
  }

  /**
   * Resolves when the faults on nodes that are under way have ended, and so have those that follow them at once. A fault
   * with no `for` is not waited for, and one with an `every` only once.
   */
  async awaitNodeFaults(): Promise<void> {
    const { signal } = this.#testbed;
    const underWay = (): FaultActivation[] =>
      this.activations.filter(({ planned, isUnderWay }) => planned.spec.leastNodes && isUnderWay);
    for (let awaited = underWay(); awaited.length > 0;) {
      await until(() => !awaited.some(({ isUnderWay }) => isUnderWay), { timeoutMs: Infinity, signal });
      await sleep(0, signal);
      awaited = underWay().filter(({ planned }) =>
        planned.lineage.every(({ everyMs }) => everyMs === undefined),
      );
    }
  }

  trafficIsOver(): void {
    this.#trafficEnd.abort();
  }

  /** Ends the faults whose turn it is, and returns their records. Those whose time has not come are cancelled. */
  async healInTurn(turn: HealingTurn): Promise<FaultRecord[]> {
    this.#healing.abort();
    const due = this.activations.filter(({ healingTurn }) => healingTurn === turn);
    await Promise.all(due.map((activation) => activation.heal(true)));
    return due.map(({ planned }) => planned.record);
  }

  /** Ends every fault, and cancels those whose time has not come. */
  async heal(): Promise<void> {
    this.#trafficEnd.abort();
    this.#healing.abort();
    this.#end.abort();
    await Promise.all([...this.#work, ...this.activations.map((activation) => activation.heal(true))]);
  }

  #schedule(entry: RunnableEntry): ScheduledEntry {
    const untilHealing = (signal: AbortSignal): AbortSignal =>
      AbortSignal.any([signal, this.#healing.signal]);
    const control = {
      start: (leaf: RunnableEntry, ending: AbortSignal) => this.#start(leaf, ending),
      whenDue: (leaf: RunnableEntry, signal: AbortSignal) => this.#whenDue(leaf, untilHealing(signal)),
      whenAtStep: (leaf: RunnableEntry, signal: AbortSignal) => this.#whenAtStep(leaf, untilHealing(signal)),
      trafficEnd: this.#trafficEnd.signal,
    };
    const own = new AbortController();
    const records = this.#planned.all.flatMap(({ lineage, record }) =>
      lineage[0] === entry ? [record] : [],
    );
    let hasRun = false;
    const scope = AbortSignal.any([this.#end.signal, own.signal]);
    this.#work.push(
      runSchedule(entry, scope, control)
        .catch(this.#options.onError)
        .finally(() => (hasRun = true)),
    );
    const scheduled = {
      entry,
      records,
      get isOver() {
        return hasRun && records.every(({ windows }) => windows.at(-1)?.toMs !== null);
      },
      stop: () => own.abort(),
    };
    this.#scheduled.push(scheduled);
    return scheduled;
  }

  #activate(planned: PlannedFault): FaultActivation {
    const activation: FaultActivation = new FaultActivation(planned, {
      testbed: this.#testbed,
      faultCommands: this.#faultCommands,
      trafficEnd: this.#trafficEnd.signal,
      onChange: () => {
        this.#changedAtMs = nowMs();
        this.#options.sampler.take();
      },
      onHealed: () => this.#activations.delete(activation),
      onError: this.#options.onError,
    });
    this.#activations.add(activation);
    return activation;
  }

  async #start(entry: RunnableEntry, ending: AbortSignal): Promise<{ healed: Promise<void> }> {
    const planned = this.#planned.of(entry);
    if (!planned || ending.aborted || this.#healing.signal.aborted) return { healed: Promise.resolve() };
    const activation = this.#prepared.get(planned) ?? this.#activate(planned);
    this.#prepared.delete(planned);
    const healed = activation.endWith(ending, () => this.#healing.signal.aborted);
    await activation.start();
    return { healed };
  }

  async #whenAtStep(entry: RunnableEntry, ending: AbortSignal): Promise<void> {
    const planned = this.#planned.of(entry);
    if (!planned || ending.aborted) return;
    const activation = this.#prepared.get(planned) ?? this.#activate(planned);
    this.#prepared.set(planned, activation);
    await activation.awaitStep(ending);
    if (!ending.aborted) return;
    this.#prepared.delete(planned);
    remember(planned.record.misses, 'the event that it chose never got to that step');
    await activation.heal(this.#healing.signal.aborted);
  }

  #noteStalls(rows: readonly Observation[], instance: string): void {
    for (const activation of this.#prepared.values()) {
      const row = rows.find(({ fault }) => fault === activation.id);
      if (row) activation.noteStep({ instance, port: Number(row.detail) || undefined });
    }
  }

  async #whenDue(entry: RunnableEntry, signal: AbortSignal): Promise<void> {
    const answer = await this.#options.sampler.until(
      new Condition({ component: null, expression: entry.when ?? '' }),
      signal,
    );
    if (answer.is === 'true') return;
    const why = answer.is === 'error' ? `could not be evaluated: ${answer.reason}` : 'never held';
    for (const { lineage, record } of this.#planned.all)
      if (lineage.includes(entry)) remember(record.misses, `its when ${why}`);
  }

  /** For a `kill` at a step, a probe kills its own process. The proxy can't, so it freezes the connections and reports that, and we kill. */
  #finishAimedKill(rows: readonly Observation[], instance: string): void {
    const hit = rows.find((row) => faultKind(row.fault) === 'kill');
    const worker = hit && this.#testbed.system.fleet.workers.find((other) => other.instance === instance);
    if (worker && (worker.spec.adapter === 'proxy' || hit.kind === 'callHit'))
      this.#work.push(worker.kill(hit.fault).catch(this.#options.onError));
  }

  #noteReply(reply: Reply): void {
    const { system, connection } = this.#testbed;
    if (!reply.command.endsWith(system.idSuffix)) return;
    const record = this.records.find(({ id }) => id === faultOf(reply.command));
    if (record) noteAnswer(record, reply, connection.outages, nowMs());
  }
}
