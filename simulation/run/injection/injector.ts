import { setMaxListeners } from 'node:events';
import { nowMs } from '../../../base/clock.js';
import { Condition } from '../../../runtime/constraints/condition.js';
import type { Reply } from '../../../schemas/generated.js';
import { faultKind, faultOf, type Observation } from '../../../schemas/observation.js';
import { type FaultEntry, type FaultSpec, flatten } from '../../scenario/faults-section.js';
import type { FaultRecord } from '../../recording/manifest.js';
import { FaultCommands } from './fault-commands.js';
import { noteAnswer } from './refusals.js';
import { remember, FaultActivation } from './fault-activation.js';
import type { Sampler } from '../sampler.js';
import { play } from './schedule.js';
import type { Testbed } from '../../testbed/testbed.js';

export interface Planned {
  spec: FaultSpec;
  /** The groups around it, and itself. */
  lineage: FaultEntry[];
  salt: string;
  keys: readonly string[] | undefined;
  record: FaultRecord;
}

export interface Playing {
  entry: FaultEntry;
  records: FaultRecord[];
  /** Nothing of it is in force, or still to come. */
  readonly isOver: boolean;
  stop: () => void;
}

/** `twins` counts the earlier faults of the scenario that read the same. */
export const saltOf = (seed: number, { kind, label }: FaultSpec, twins = 0): string =>
  JSON.stringify([seed, kind, label, twins]);

const startsAtOnce = ({ atMs, when }: FaultEntry): boolean => atMs === 0 && when === undefined;

/** Whether it is due with the first event. In a sequence, only the first can be. */
const isStanding = ({ spec, lineage }: Pick<Planned, 'spec' | 'lineage'>): boolean =>
  spec.timing === 'events' &&
  lineage.every(
    (entry, depth) =>
      startsAtOnce(entry) &&
      (!('entries' in entry) || !entry.inTurn || entry.entries[0] === lineage[depth + 1]),
  );

/** Starts each fault at its time, and ends it. */
export class Injector {
  /** The entries that have begun, those added by hand too. */
  readonly playing: Playing[] = [];
  readonly #testbed: Testbed;
  readonly #sampler: Sampler;
  readonly #onError: (error: unknown) => void;
  readonly #orders: FaultCommands;
  readonly #planned = new Map<FaultEntry, Planned>();
  /** Those that are not yet healed. */
  readonly #rounds = new Set<FaultActivation>();
  readonly #prepared = new Map<FaultEntry, FaultActivation>();
  readonly #end = new AbortController();
  readonly #trafficEnd = new AbortController();
  readonly #work: Promise<unknown>[] = [];
  readonly #keys: readonly string[] | undefined;
  #changedAtMs = 0;

  /** `keys` are all those of the run, if they are known. */
  constructor(
    testbed: Testbed,
    sampler: Sampler,
    keys: readonly string[] | undefined,
    onError: (error: unknown) => void,
  ) {
    const { scenario, monitor } = testbed;
    this.#keys = keys;
    this.#testbed = testbed;
    this.#sampler = sampler;
    this.#onError = onError;
    this.#orders = new FaultCommands(testbed);
    setMaxListeners(0, this.#end.signal, this.#trafficEnd.signal);
    this.#plan(scenario.faults, false);
    monitor.replyListeners.add((reply) => this.#note(reply));
    monitor.rowListeners.add((rows, { instance }) => this.#finishAimedKill(rows, instance));
  }

  get records(): FaultRecord[] {
    return [...this.#planned.values()].map(({ record }) => record);
  }

  /** When a fault last started or ended in a way that can set events moving. */
  get changedAtMs(): number {
    return [...this.#rounds].some((round) => round.isBusy) ? nowMs() : this.#changedAtMs;
  }

  /** Until when a fault may be keeping a message still that last moved at this time. */
  holdsUntilMs(movedAtMs: number): number {
    return Math.max(0, ...[...this.#rounds].map((round) => round.holdsUntilMs(movedAtMs)));
  }

  /** Puts in place, before the first event, the faults that act on events from the start. */
  async prepare(): Promise<void> {
    for (const [entry, planned] of this.#planned) {
      if (!isStanding(planned)) continue;
      const round = this.#newRound(planned);
      this.#prepared.set(entry, round);
      await round.start();
    }
    if (this.#prepared.size > 0) await this.#testbed.flush();
  }

  begin(): void {
    for (const entry of this.#testbed.scenario.faults) this.#play(entry);
  }

  /** Its times count from now. Undefined once all has been healed for good. */
  add(entry: FaultEntry): Playing | undefined {
    if (this.#end.signal.aborted) return undefined;
    this.#plan([entry], true);
    return this.#play(entry);
  }

  trafficIsOver(): void {
    this.#trafficEnd.abort();
  }

  /** Ends every fault, and calls off those whose time has not come. */
  async heal(): Promise<void> {
    this.#trafficEnd.abort();
    this.#end.abort();
    await Promise.all([...this.#work, ...[...this.#rounds].map((round) => round.heal(true))]);
  }

  #plan(entries: readonly FaultEntry[], isLate: boolean): void {
    const [{ scenario }, keys] = [this.#testbed, this.#keys];
    for (const { entry, lineage } of flatten(entries)) {
      if (!('fault' in entry)) continue;
      const spec = entry.fault;
      const { kind, label, components, planned = null } = spec;
      // Adding another fault to a scenario must not change which events this one hits.
      const twins = this.records.filter((other) => other.kind === kind && other.label === label).length;
      // In a window of time, which keys come by is a matter of timing.
      const isWindowed =
        isLate ||
        !isStanding({ spec, lineage }) ||
        lineage.some(({ forMs, everyMs }) => (forMs ?? everyMs) !== undefined);
      const reproducible = !isWindowed && (spec.isReproducible?.(keys !== undefined) ?? false);
      const id = `${kind}#${this.#planned.size + 1}`;
      const record = {
        id,
        kind,
        label: spec.isKnownByPlace ? `#${this.#planned.size + 1}` : label,
        components,
        planned,
        reproducible,
        windows: [],
        fired: 0,
        firings: [],
        refusals: [],
        misses: [],
      };
      const salt = saltOf(scenario.seed, spec, twins);
      this.#planned.set(entry, { spec, lineage, salt, keys: isWindowed ? undefined : keys, record });
    }
  }

  #play(entry: FaultEntry): Playing {
    const conductor = {
      start: (leaf: FaultEntry, ending: AbortSignal) => this.#start(leaf, ending),
      whenDue: (leaf: FaultEntry, signal: AbortSignal) => this.#whenDue(leaf, signal),
      trafficEnd: this.#trafficEnd.signal,
    };
    const own = new AbortController();
    const records = [...this.#planned.values()].flatMap(({ lineage, record }) =>
      lineage[0] === entry ? [record] : [],
    );
    let hasPlayed = false;
    const scope = AbortSignal.any([this.#end.signal, own.signal]);
    this.#work.push(
      play(entry, scope, conductor)
        .catch(this.#onError)
        .finally(() => (hasPlayed = true)),
    );
    const playing = {
      entry,
      records,
      get isOver() {
        return hasPlayed && records.every(({ windows }) => windows.at(-1)?.toMs !== null);
      },
      stop: () => own.abort(),
    };
    this.playing.push(playing);
    return playing;
  }

  #newRound(planned: Planned): FaultActivation {
    const round: FaultActivation = new FaultActivation(planned, {
      testbed: this.#testbed,
      orders: this.#orders,
      trafficEnd: this.#trafficEnd.signal,
      onChange: () => {
        this.#changedAtMs = nowMs();
        this.#sampler.take();
      },
      onHealed: () => this.#rounds.delete(round),
      onError: this.#onError,
    });
    this.#rounds.add(round);
    return round;
  }

  async #start(entry: FaultEntry, ending: AbortSignal): Promise<{ healed: Promise<void> }> {
    const planned = this.#planned.get(entry);
    if (!planned || ending.aborted) return { healed: Promise.resolve() };
    const round = this.#prepared.get(entry) ?? this.#newRound(planned);
    this.#prepared.delete(entry);
    const healed = round.endWith(ending, () => this.#end.signal.aborted);
    await round.start();
    return { healed };
  }

  async #whenDue(entry: FaultEntry, signal: AbortSignal): Promise<void> {
    const answer = await this.#sampler.until(
      new Condition({ component: null, expression: entry.when ?? '' }),
      signal,
    );
    if (answer.is === 'true') return;
    const why = answer.is === 'error' ? `could not be evaluated: ${answer.reason}` : 'never held';
    for (const { lineage, record } of this.#planned.values())
      if (lineage.includes(entry)) remember(record.misses, `its when ${why}`);
  }

  /** A probe kills its own process. The proxy can only hold the program still, and tell us. */
  #finishAimedKill(rows: readonly Observation[], instance: string): void {
    const fault = rows.find((row) => faultKind(row.fault) === 'kill')?.fault;
    const worker = this.#testbed.fleet.workers.find(
      (other) => other.instance === instance && other.spec.adapter === 'proxy',
    );
    if (fault !== undefined && worker) this.#work.push(worker.kill(fault).catch(this.#onError));
  }

  #note(reply: Reply): void {
    const { idSuffix, monitor } = this.#testbed;
    if (!reply.command.endsWith(idSuffix)) return;
    const record = this.records.find(({ id }) => id === faultOf(reply.command));
    if (record) noteAnswer(record, reply, monitor.outages, nowMs());
  }
}
