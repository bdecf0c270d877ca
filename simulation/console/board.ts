import { newRegistry } from '../../runtime/metrics.js';
import type { Settings } from '../../runtime/settings.js';
import type { Report } from '../recording/report.js';
import type { RunObserver, ActiveRun } from '../run/run-observer.js';
import { ByHand } from './by-hand.js';
import { Live } from './live.js';
import { simulationMetrics } from './metrics.js';
import { PastRuns } from './past-runs.js';
import { systemId } from './running-systems.js';
import type { SystemView } from '../render/views.js';

/** One live system in the console: its state, and the faults that the user injects into it. */
export interface Shown {
  system: SystemView;
  live: Live;
  byHand: ByHand;
}

/**
 * Holds all that the console's pages and the Simulation's metrics show: the systems that are running now, and the runs
 * that are over.
 *
 * A session tells the board when a run begins and when it has been judged. For each running system the board keeps a
 * `Live`, which follows its observations, and a `ByHand`, which injects the user's faults. server.ts only reads from
 * the board. For example, the live page polls `/api/systems/ID`, and gets the view of that system's `Live`.
 */
export class Board implements RunObserver {
  readonly isInteractive: boolean;
  readonly registry = newRegistry();
  readonly pastRuns = new PastRuns();
  readonly shown = new Map<string, Shown>();
  /** The scenario with the faults that were added by hand to the last system that had any and has ended. */
  endedByHand: string | undefined;
  readonly #settings: Settings;
  readonly #allowExec: boolean;
  readonly #count = simulationMetrics(this.registry, () => [...this.shown.values()].map(({ live }) => live));

  constructor(
    settings: Settings,
    { isInteractive, allowExec = false }: { isInteractive: boolean; allowExec?: boolean | undefined },
  ) {
    this.isInteractive = isInteractive;
    this.#settings = settings;
    this.#allowExec = allowExec;
  }

  began(activeRun: ActiveRun): void {
    const { scenario, signal, system } = activeRun.testbed;
    const { name, version } = scenario.system;
    const id = system.isAttached ? systemId(name, version) : `own-${systemId(name, version)}`;
    const live = new Live(activeRun);
    const shown = {
      system: { id, name, version, title: activeRun.mode === 'listening' ? null : scenario.name },
      live,
      byHand: new ByHand(live, this.#settings, this.#allowExec),
    };
    this.shown.set(id, shown);
    signal.addEventListener('abort', () => {
      if (shown.byHand.canSave) this.endedByHand = shown.byHand.toScenario();
      if (this.shown.get(id) === shown) this.shown.delete(id);
    });
  }

  judged(report: Report): void {
    this.pastRuns.add(report.recording);
    this.#count(report);
  }
}
