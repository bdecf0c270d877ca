import { nowMs, until } from '../../runtime/clock.js';
import { InputError } from '../../runtime/errors.js';
import { type Journal, journalsIn } from '../../runtime/journal.js';
import type { TestbedFolder } from '../../runtime/testbed-folder.js';
import { plain } from '../../runtime/text.js';
import type { Ending, Instance, ObservationBatch } from '../../schemas/generated.js';
import type { Scope } from '../../schemas/routing.js';
import type { Death } from '../run/manifest.js';
import { type ComponentSpec, namesOf } from '../scenario/system-section.js';
import type { Inspector } from './inspector.js';
import type { Launchers } from './launchers.js';
import { endOfLog } from './log-file.js';
import { readinessCheck } from './readiness.js';
import { hasDisconnected, isRunning, killProcess, remainsOf } from './remains.js';
import type { Shell } from './shell.js';
import { describeExit, type Supervised } from './supervisor.js';
import type { Exit } from './supervisor-protocol.js';

export interface WorkerContext {
  scope: Scope;
  shell: Shell;
  folder: TestbedFolder;
  inspector: Inspector;
  launchers: Launchers;
  /** The EVENTSIM_ variables that tie an adapter to this run. */
  env: Record<string, string>;
  instances: () => Instance[];
  forward: (batch: ObservationBatch) => void;
  onError: (error: unknown) => void;
  signal: AbortSignal;
}

/** One instance of a component, through all its deaths and restarts. */
export class Worker {
  readonly instance: string;
  readonly components: string[];
  readonly spec: ComponentSpec;
  readonly deaths: Death[] = [];
  /** `down` is between a death and a restart; `over` is for good. */
  state: 'new' | 'starting' | 'ready' | 'down' | 'over' = 'new';
  /** When it last died or came back. */
  changedAtMs = 0;
  readonly #name: string;
  readonly #context: WorkerContext;
  readonly #buried = new Set<string>();
  #process: Supervised | undefined;
  #killedBy: string | undefined;
  #awaited = '';
  #mayRestart = false;
  #restart: NodeJS.Timeout | undefined;
  #ended: Promise<void> = Promise.resolve();
  #isStopped = false;

  constructor(name: string, number: number, spec: ComponentSpec, context: WorkerContext) {
    this.instance = `${name}-${number}`;
    this.components = namesOf(name, spec);
    this.spec = spec;
    this.#name = name;
    this.#context = context;
  }

  get journals(): Journal[] {
    return journalsIn(this.#context.folder.journals(this.instance));
  }

  /** Every one that has started an adapter, dead or alive. */
  get incarnations(): string[] {
    return [...this.#buried, ...this.journals.map((journal) => journal.incarnation)];
  }

  get isRunning(): boolean {
    return this.#process !== undefined && this.#process.exit === undefined;
  }

  /** From now on an exit is part of the run, and no longer a failure to start. */
  allowRestarts(): void {
    this.#mayRestart = true;
  }

  start(): void {
    const { shell, env, launchers, onError } = this.#context;
    const { spec, instance } = this;
    const elements = (): Instance[] =>
      this.#context
        .instances()
        .filter(({ name, incarnation }) => name === instance && !this.#buried.has(incarnation));
    const check = readinessCheck({ instance, spec, shell, elements });
    const launch = shell.spec(spec.command, instance, spec.env, {
      ...env,
      EVENTSIM_COMPONENT: this.#name,
      EVENTSIM_INSTANCE: instance,
    });
    if (spec.adapter === 'node') {
      launch.env.NODE_OPTIONS =
        `${launch.env.NODE_OPTIONS ?? ''} --import ${JSON.stringify(launchers.register)}`.trim();
    }
    const child = shell.start(launch);
    this.#process = child;
    this.#killedBy = undefined;
    this.#awaited = check.awaited;
    this.state = 'starting';
    this.#ended = child.exited.then((exit) => this.#exited(exit)).catch(onError);

    const isReady = async (): Promise<boolean> =>
      child.exit !== undefined || this.#isStopped || (spec.job ? this.journals.length > 0 : check.holds());
    until(isReady, { timeoutMs: spec.readyWithin, everyMs: check.everyMs, signal: this.#context.signal })
      .then((inTime) => inTime && child.exit === undefined && this.#becameReady())
      .catch(onError);
  }

  /** Throws if it has exited. */
  assertAlive(): void {
    const exit = this.#process?.exit;
    if (exit) throw this.failure(`${describeExit(exit)} at start`);
  }

  get lateness(): InputError {
    return this.failure(
      `is not ready after ${this.spec.readyWithin / 1000} s: it has not ${plain(this.#awaited)}`,
    );
  }

  failure(what: string): InputError {
    return new InputError(
      `${plain(this.instance)} ${what}. ${endOfLog(this.#context.shell.logPath(this.instance))}`,
    );
  }

  /** Resolves when its death is on record. */
  kill(fault: string): Promise<void> {
    this.#killedBy = fault;
    this.#process?.kill();
    return this.#ended;
  }

  /** A launcher can outlive the program that it started. */
  async buryChildren(): Promise<void> {
    if (this.isRunning)
      await this.#bury(
        this.journals.filter(({ pid }) => !isRunning(pid)),
        'crashed',
      );
    else await this.#ended;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#restart);
    await this.#process?.stop();
    await this.#ended;
    // One that left its process group has had no signal. Its open connection shows that the pid is still its own.
    for (const journal of this.journals.filter(({ pid }) => isRunning(pid))) {
      if (!(await hasDisconnected(journal, this.#context.inspector, 500))) killProcess(journal.pid);
    }
  }

  #becameReady(): void {
    this.state = 'ready';
    const last = this.deaths.at(-1);
    if (!last) return;
    this.changedAtMs = nowMs();
    last.recoveryMs = this.changedAtMs - last.atMs;
  }

  async #exited(exit: Exit): Promise<void> {
    if (this.#isStopped) return;
    const atMs = nowMs();
    this.state = 'down';
    this.changedAtMs = atMs;
    // A kill that came as it was exiting anyway is no kill.
    const killedBy = exit.signal === 'SIGKILL' ? this.#killedBy : undefined;
    const { journals } = this;
    const ending = killedBy ? 'killed' : exit.code === 0 ? 'clean' : 'crashed';
    const { incarnations, aimedKill } = await this.#bury(journals, ending);
    const fault = aimedKill ?? killedBy ?? null;
    const isDone = this.spec.job && exit.code === 0 && fault === null;
    if (!isDone) {
      const { instance, components } = this;
      const disconnected = incarnations.length === journals.length;
      this.deaths.push({
        instance,
        components,
        incarnations,
        atMs,
        how: describeExit(exit),
        fault,
        disconnected,
        recoveryMs: null,
      });
    }
    const delayMs = this.spec.restart;
    if (isDone || delayMs === undefined || !this.#mayRestart || this.#isStopped) this.state = 'over';
    else this.#restart = setTimeout(() => this.start(), Math.max(0, atMs + delayMs - nowMs()));
  }

  async #bury(
    journals: Journal[],
    ending: Ending,
  ): Promise<{ incarnations: string[]; aimedKill: string | undefined }> {
    const incarnations = [];
    let aimedKill;
    for (const journal of journals) {
      if (!(await hasDisconnected(journal, this.#context.inspector))) continue;
      const remains = remainsOf(
        journal,
        { ...this.#context.scope, instance: this.instance, incarnation: journal.incarnation },
        ending,
      );
      remains.batches.forEach(this.#context.forward);
      aimedKill ??= remains.aimedKill;
      incarnations.push(journal.incarnation);
      this.#buried.add(journal.incarnation);
    }
    return { incarnations, aimedKill };
  }
}
