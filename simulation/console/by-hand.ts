import { nowMs } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { plainIssues } from '../../base/files/plain-issues.js';
import { problemsOf } from '../../base/files/yaml-file.js';
import { quoted } from '../../base/text.js';
import type { Settings } from '../../runtime/settings.js';
import type { Action, ActionTable } from '../actions/core/action.js';
import { actionGroups } from '../actions/table.js';
import type { ActionView, FaultRequest } from '../render/views.js';
import { checkBroker } from '../run/check-broker.js';
import { remember } from '../run/injection/fault-activation.js';
import type { ScheduledEntry } from '../run/injection/injector.js';
import { type FaultEntry, faultEntry } from '../scenario/faults-section.js';
import { faultProblems } from '../scenario/references.js';
import { allNames } from '../scenario/system-section.js';
import { missingTargets, valuesOf } from './fault-request.js';
import type { Live } from './live.js';
import { type ManualFault, savedScenario } from './saved-scenario.js';

const maxFaults = 1000;
/** A fault that happens once is withdrawn after this long, which is enough for its command to reach the adapters. */
const deliveryMs = 1500;

function refuse(problems: readonly string[]): void {
  if (problems.length > 0) throw new InputError(problems.join('\n'));
}

/** The faults that someone injects from the console. It remembers them, so that they can be saved as a scenario. */
export class ByHand {
  readonly #live: Live;
  readonly #settings: Settings;
  readonly #table: ActionTable;
  readonly #faults: ManualFault[] = [];
  readonly #healings = new Map<ScheduledEntry, number>();

  /** `exec` runs any command as our user, so it is there only if asked for. The faults on nodes need a private cluster. */
  constructor(live: Live, settings: Settings, allowExec: boolean) {
    const { scenario, testbed, sampler } = live.activeRun;
    const isOffered = (name: string): boolean =>
      name === 'exec' ? allowExec : !(name in actionGroups.nodes) || testbed.broker.nodes !== undefined;
    this.#live = live;
    this.#settings = settings;
    this.#table = Object.fromEntries(
      Object.entries(scenario.actionTable).filter(([name]) => isOffered(name)),
    );
    sampler.on('sample', ({ timeMs }) => {
      for (const { scheduled, atMs } of this.#faults.slice(-50))
        if (scheduled.isOver && timeMs - atMs > deliveryMs) scheduled.stop();
    });
  }

  get canSave(): boolean {
    return this.#faults.length > 0;
  }

  get actions(): ActionView[] {
    return Object.entries(this.#table).map(([name, { description, options }]) => ({
      name,
      description,
      options,
    }));
  }

  /** Rejects with an InputError that has a line for each mistake. A line starts with its field, if it is about one. */
  async inject({ kind, options: fields, timing }: FaultRequest): Promise<void> {
    const { testbed, injector } = this.#live.activeRun;
    const options = Object.hasOwn(this.#table, kind) ? this.#table[kind]?.options : undefined;
    if (!options) throw new InputError(`There is no fault ${quoted(kind)} here.`);
    const values = valuesOf(fields, options);
    const stated = { [kind]: values, ...valuesOf(timing) };
    const entry = this.#checked(stated);
    refuse(await missingTargets(values, options, testbed));
    if (this.#faults.length >= maxFaults)
      throw new InputError(`At most ${maxFaults} faults can be added by hand.`);
    const scheduled = injector.add(entry);
    if (!scheduled) throw new InputError('The run is being healed, and is about to be judged.');
    this.#faults.push({ stated, scheduled, atMs: nowMs() });
  }

  /** Heals the fault with this id. With no id it heals all, including the scenario's own. */
  stop(id?: number): void {
    const { faults, activeRun } = this.#live;
    const { scheduled } = activeRun.injector;
    for (const each of id === undefined ? scheduled : scheduled.slice(id, id + 1)) {
      const hasMoreToDo = ['active', 'waiting'].includes(faults.stateOf(each));
      if (hasMoreToDo && !this.#healings.has(each)) this.#healings.set(each, nowMs());
      for (const { windows, misses } of hasMoreToDo ? each.records : [])
        if (windows.length === 0) remember(misses, 'it was cancelled from the console');
      each.stop();
    }
  }

  toScenario(): string {
    if (!this.canSave) throw new InputError('No fault has been injected by hand.');
    return savedScenario(this.#live, this.#faults, this.#healings);
  }

  #checked(stated: ManualFault['stated']): FaultEntry<Action> {
    const { scenario, monitor, system, broker } = this.#live.activeRun.testbed;
    const result = faultEntry(this.#table).safeParse(stated, plainIssues);
    if (!result.success) {
      const problems = problemsOf(result.error.issues);
      throw new InputError(
        problems.map(({ path, message }) => [...path.slice(-1), message].join(': ')).join('\n'),
      );
    }
    const alone = { ...scenario, faults: [result.data] };
    const names = system.isAttached ? monitor.registry.components : allNames(scenario.system);
    refuse(faultProblems(alone, names).map(({ message }) => message));
    checkBroker(alone, this.#settings, broker.isPrivate);
    return result.data;
  }
}
