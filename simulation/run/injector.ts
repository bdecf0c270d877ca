import { nowMs } from '../../runtime/clock.js';
import type { TestbedFolder } from '../../runtime/testbed-folder.js';
import type { FaultCommand, Reply } from '../../schemas/generated.js';
import type { FaultOrder } from '../actions/action.js';
import type { FaultSpec } from '../actions/table.js';
import type { Scenario } from '../scenario/scenario.js';
import { componentsNamed } from '../scenario/system-section.js';
import type { Worker } from '../testbed/worker.js';
import type { FaultRecord } from './manifest.js';
import type { Monitor } from './monitor.js';

export interface InjectorOptions {
  scenario: Scenario;
  /** Every key of the run, if they are all known. */
  keys: readonly string[] | undefined;
  workers: readonly Worker[];
  monitor: Monitor;
  folder: TestbedFolder;
  /** Resolves when every live adapter has dealt with the commands sent so far. */
  barrier: () => Promise<unknown>;
  onError: (error: unknown) => void;
}

interface Planned {
  spec: FaultSpec;
  salt: string;
  keys: readonly string[] | undefined;
  record: FaultRecord;
}

const leaseMs = 10_000;
const renewEveryMs = 1000;

/** Starts each fault at its time, keeps its lease up, and ends it. */
export class Injector {
  /** When a fault last started or ended by the schedule. */
  changedAtMs = 0;
  readonly #options: InjectorOptions;
  readonly #planned: Planned[];
  readonly #active = new Map<string, FaultCommand>();
  readonly #timers: NodeJS.Timeout[] = [];
  readonly #starting: Promise<void>[] = [];

  constructor(options: InjectorOptions) {
    const { scenario, monitor } = options;
    this.#options = options;
    this.#planned = scenario.faults.map((spec, index, all) => {
      const { kind, label, components, planned } = spec;
      // Adding another fault to a scenario must not change which events this one hits.
      const twins = all
        .slice(0, index)
        .filter((other) => other.kind === kind && other.label === label).length;
      // In a window of time, which keys come by is a matter of timing.
      const isWindowed = spec.atMs > 0 || spec.forMs !== undefined;
      const keys = isWindowed ? undefined : options.keys;
      const reproducible = !isWindowed && spec.isReproducible(keys !== undefined);
      const id = `${kind}#${index + 1}`;
      const record = { id, kind, label, components, planned, reproducible, started: false, refusals: [] };
      return { spec, keys, record, salt: JSON.stringify([scenario.seed, kind, label, twins]) };
    });
    monitor.replyListeners.add((reply) => this.#note(reply));
  }

  get records(): FaultRecord[] {
    return this.#planned.map(({ record }) => record);
  }

  /** Puts in place, before the first event, the faults that act on events from the start. */
  async prepare(): Promise<void> {
    this.#timers.push(setInterval(() => this.#renew(), renewEveryMs));
    await Promise.all(
      this.#planned.filter(({ spec }) => isStanding(spec)).map((fault) => this.#start(fault)),
    );
    if (this.#active.size > 0) await this.#options.barrier();
  }

  begin(): void {
    const later = (ms: number, action: () => void): void => {
      const act = (): void => {
        this.changedAtMs = nowMs();
        action();
      };
      this.#timers.push(setTimeout(act, ms));
    };
    for (const fault of this.#planned) {
      const { atMs, forMs } = fault.spec;
      if (!isStanding(fault.spec))
        later(atMs, () => this.#starting.push(this.#start(fault).catch(this.#options.onError)));
      if (forMs !== undefined) later(atMs + forMs, () => this.#heal(fault.record.id));
    }
  }

  /** Ends every fault, and calls off those whose time has not come. */
  async heal(): Promise<void> {
    for (const timer of this.#timers.splice(0)) clearTimeout(timer);
    for (const id of this.#active.keys()) this.#heal(id);
    await Promise.all(this.#starting);
  }

  async #start({ spec, salt, keys, record }: Planned): Promise<void> {
    const { scenario, workers, monitor, folder } = this.#options;
    const { id, kind } = record;
    record.started = true;
    const order = (details: FaultOrder): void => {
      const command = { ...monitor.scope, id, kind, salt, leaseMs, ...details };
      this.#active.set(id, command);
      folder.post(id, 'FaultCommand', command);
      monitor.command('FaultCommand', command);
    };
    await spec.start({
      id,
      salt,
      keys,
      workers,
      order,
      componentsNamed: (name) => componentsNamed(scenario.system, name),
    });
  }

  #renew(): void {
    for (const command of this.#active.values()) this.#options.monitor.command('FaultCommand', command);
  }

  #heal(id: string): void {
    const { monitor, folder } = this.#options;
    if (!this.#active.delete(id)) return;
    folder.withdraw(id, 'FaultCommand');
    monitor.command('HealCommand', { ...monitor.scope, id });
  }

  #note({ command, instance, refusal }: Reply): void {
    const refusals = this.#planned.find(({ record }) => record.id === command)?.record.refusals;
    const text = `${instance}: ${refusal}`;
    if (refusal !== null && refusals && !refusals.includes(text)) refusals.push(text);
  }
}

const isStanding = (spec: FaultSpec): boolean => spec.atMs === 0 && spec.actsOnEvents;
