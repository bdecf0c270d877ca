import { nowMs } from '../../runtime/clock.js';
import type { TestbedFolder } from '../../runtime/testbed-folder.js';
import type { FaultCommand, FaultOptions, Reply } from '../../schemas/generated.js';
import { faultKind, type Observation } from '../../schemas/observation.js';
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
const noOptions: FaultOptions = {
  delayMs: 0,
  jitterMs: 0,
  clean: false,
  toBroker: true,
  fromBroker: true,
  bytesPerSecond: 0,
  queue: null,
};

/** Starts each fault at its time, keeps its lease up, and ends it. */
export class Injector {
  /** When a fault last started or ended by the schedule. */
  changedAtMs = 0;
  readonly #options: InjectorOptions;
  readonly #planned: Planned[];
  readonly #active = new Map<string, FaultCommand>();
  readonly #timers: NodeJS.Timeout[] = [];
  readonly #starting: Promise<void>[] = [];

  #beganAtMs = 0;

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
    monitor.rowListeners.add((rows, instance) => this.#finishAimedKill(rows, instance));
  }

  get records(): FaultRecord[] {
    return this.#planned.map(({ record }) => record);
  }

  /** Until when a fault may be keeping a message still that last moved at this time. */
  holdsUntilMs(movedAtMs: number): number {
    const ends = this.#planned.map(({ spec: { holdsMs = 0, atMs, forMs }, record }) => {
      if (!this.#active.has(record.id)) return 0;
      if (holdsMs !== Infinity) return movedAtMs + holdsMs;
      // With no end of its own, it is healed when all has gone quiet.
      return forMs === undefined ? 0 : this.#beganAtMs + atMs + forMs;
    });
    return Math.max(0, ...ends);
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
    this.#beganAtMs = nowMs();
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
      const options = { ...noOptions, ...details.options };
      const command = {
        ...monitor.scope,
        id,
        kind,
        salt,
        leaseMs,
        from: null,
        threshold: 1,
        limit: null,
        nth: null,
        ...details,
        options,
      };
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

  /** A probe kills its own process. The proxy can only hold the program still, and tell us. */
  #finishAimedKill(rows: readonly Observation[], instance: string): void {
    const fault = rows.find((row) => faultKind(row.fault) === 'kill')?.fault;
    const worker = this.#options.workers.find(
      (other) => other.instance === instance && other.spec.adapter === 'proxy',
    );
    if (fault !== undefined && worker) this.#starting.push(worker.kill(fault).catch(this.#options.onError));
  }

  #renew(): void {
    for (const command of this.#active.values()) this.#options.monitor.command('FaultCommand', command);
  }

  #heal(id: string): void {
    const { monitor, folder } = this.#options;
    if (!this.#active.delete(id)) return;
    if (this.#planned.some(({ record, spec }) => record.id === id && spec.holdsMs))
      this.changedAtMs = nowMs();
    folder.withdraw(id, 'FaultCommand');
    monitor.command('HealCommand', { ...monitor.scope, id });
  }

  #note({ command, instance, refusal }: Reply): void {
    const refusals = this.#planned.find(({ record }) => record.id === command)?.record.refusals;
    const text = `${instance}: ${refusal}`;
    if (refusal !== null && refusals && !refusals.includes(text)) refusals.push(text);
  }
}

const isStanding = (spec: FaultSpec): boolean => spec.atMs === 0 && spec.timing === 'events';
