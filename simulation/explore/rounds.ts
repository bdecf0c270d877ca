import { nowMs, sleep, until } from '../../base/clock.js';
import type { Action } from '../actions/core/action.js';
import { builtInActions } from '../actions/table.js';
import type { TrafficParts } from '../run/experiment.js';
import type { ScheduledEntry } from '../run/injection/injector.js';
import { type FaultEntry, faultEntry, flatten } from '../scenario/faults-section.js';
import type { Candidate, CandidateFault } from './candidates.js';
import { Waves } from './waves.js';

/** What happened in one round, as far as the run could tell at the time. */
export interface Round {
  candidate: Candidate;
  /** The keys of the events that were sent in it. */
  keys: string[];
  /** The places of its faults among those of the report. */
  faults: number[];
  /** Its events had not all finished when the next round began. */
  isStalled: boolean;
  fromMs: number;
  toMs: number;
}

export interface RoundOptions {
  /** How many events it takes for one to go down each path through the system. */
  waveSize: number;
  /** No round starts after this time. */
  endMs: number;
}

export const maxRounds = 60;
const wavesInRound = 3;
/** It takes two events for one to overtake the other, or to be harmed by a fault on the other. */
const leastWaveSize = 2;
/** A round waits this long for its events. Only the wave that checks whether the system still works waits for `within`. */
const stallMs = 1500;
const longestRoundMs = 15_000;

export const eventsForRounds = (rounds: number, waveSize: number): number =>
  (rounds + 1) * (wavesInRound + 1) * Math.max(leastWaveSize, waveSize);

/** Each fault hits the first event that comes its way, so several meet the same one only if events come one at a time. */
const needsOneEvent = ({ faults }: Candidate): boolean =>
  faults.filter(({ keys }) => keys).length > 1 && !faults.some(({ entry }) => 'reorder' in entry);

const lastsMs = (entry: FaultEntry): number =>
  Math.max(...flatten([entry]).map((each) => each.entry.atMs + (each.entry.forMs ?? 0)));

/**
 * Tries many faults on one start of the system, one after another. Each has a _round_ with a few events of its own.
 *
 * A round arms its fault, sends a wave of events, and waits until they are done and every instance is up. A second wave then
 * shows that the system has recovered. Only then does the next round begin, so a later fault can't hide what an earlier one
 * did. For example, if a closed AMQP channel leaves a worker without a consumer, no later kill gets to restart it: the round
 * stalls, a wave without faults stalls too, and the trial ends there.
 */
export class Rounds {
  readonly played: Round[] = [];
  readonly #candidates: readonly Candidate[];
  readonly #options: RoundOptions;
  readonly #waveSize: number;
  readonly #entry = faultEntry(builtInActions);

  constructor(candidates: readonly Candidate[], options: RoundOptions) {
    this.#candidates = candidates;
    this.#options = options;
    this.#waveSize = Math.max(leastWaveSize, options.waveSize);
  }

  /** Takes the place of a run's workload. */
  async play(parts: TrafficParts): Promise<string[]> {
    const waveSize = this.#waveSize;
    let { endMs } = this.#options;
    const { within } = parts.testbed.scenario.lifecycle;
    const waves = new Waves(parts);
    const works = async (): Promise<boolean> => waves.reachStores(await waves.send(waveSize), within);
    // If even the first wave stalls, the system needs more events at once, as when it works in batches.
    let isWorking = await works();
    for (const candidate of this.#candidates) {
      if (!isWorking || waves.left < (wavesInRound + 1) * waveSize || nowMs() > endMs) break;
      const round = await this.#playRound(parts, candidate, waves);
      this.played.push(round);
      if (!round.isStalled) continue;
      // A program that waits before it connects again is only slow, if it catches up before the next fault.
      isWorking = await works();
      round.isStalled = !isWorking || !(await waves.reachStores(round.keys, 0));
      round.toMs = nowMs();
      // A stall is looked into only after this trial, so each one leaves half of the remaining time for that.
      if (round.isStalled) endMs = (nowMs() + endMs) / 2;
    }
    return waves.end();
  }

  async #playRound({ testbed, injector }: TrafficParts, candidate: Candidate, waves: Waves): Promise<Round> {
    const [fromMs, firstFault] = [nowMs(), injector.records.length];
    const keys: string[] = [];
    const scheduled: ScheduledEntry[] = [];
    const send = async (count = this.#waveSize): Promise<unknown> => keys.push(...(await waves.send(count)));
    const silenceMs = Math.min(stallMs, testbed.scenario.lifecycle.within);
    const sendOneByOne = async (): Promise<void> => {
      await send(1);
      for (let left = this.#options.waveSize - 1; left > 0 && (await waves.finish(keys, silenceMs)); left--)
        await send(1);
    };
    const start = async (faults: readonly CandidateFault[]): Promise<FaultEntry<Action>[]> => {
      const entries = faults.map(({ entry }) => this.#entry.parse(entry));
      scheduled.push(...entries.flatMap((entry) => injector.add(entry) ?? []));
      // An adapter answers a flush after the commands that came before it, so the faults are then in force.
      if (entries.length > 0) await sleep(0).then(() => testbed.system.flush());
      return entries;
    };

    await start(candidate.faults.filter(({ isTimed }) => !isTimed));
    await (needsOneEvent(candidate) ? sendOneByOne() : send());
    const timed = await start(candidate.faults.filter(({ isTimed }) => isTimed));
    const overAtMs = nowMs() + Math.max(0, ...timed.map(lastsMs));
    if (timed.length > 0) await send();
    await sleep(overAtMs - nowMs(), testbed.signal);
    let isDone = await waves.finish(keys, silenceMs);
    if (isDone) isDone = await send().then(() => waves.reachStores(keys, silenceMs));
    for (const each of scheduled) each.stop();
    await until(() => scheduled.every(({ isOver }) => isOver), {
      timeoutMs: longestRoundMs,
      everyMs: 5,
      signal: testbed.signal,
    });
    const faults = injector.records.map((_, index) => index).slice(firstFault);
    return { candidate, keys, faults, isStalled: !isDone, fromMs, toMs: nowMs() };
  }
}
