import { nowMs, until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { plain } from '../../../base/text.js';
import type { Heartbeat } from '../../../schemas/generated.js';
import type { Death } from '../../recording/manifest.js';
import { type ComponentSpec, namesOf } from '../../scenario/system-section.js';
import type { ClientUrls } from '../broker/cluster/cluster.js';
import type { Attachment } from './attachment.js';
import { endOfLog } from '../processes/log-file.js';
import { drainOf } from './drain.js';
import { adviceOnFailedStart, readinessCheck } from './readiness.js';
import type { Shell } from '../processes/shell.js';
import { nodeVariables } from '../processes/variables.js';
import { Signaller } from '../processes/signaller.js';
import { describeExit, type Running } from '../processes/supervisor.js';
import type { Exit, ProcessSpec } from '../processes/supervisor-protocol.js';

export interface WorkerContext {
  shell: Shell;
  attach: (instance: string, spec: ComponentSpec) => Attachment;
  /** Starts an instance that is a service of the compose file. */
  containers?:
    { start(instance: string, output: Pick<ProcessSpec, 'masks' | 'awaited'>): Running } | undefined;
  /** The EVENTSIM_ variables that tie an adapter to this run. */
  env: Record<string, string>;
  /** The last heartbeat of every live process. */
  heartbeats: () => Heartbeat[];
  onError: (error: unknown) => void;
  signal: AbortSignal;
}

const signalledExitTimeoutMs = 5000;

/** One instance of a component, through all its deaths and restarts. */
export class Worker {
  readonly name: string;
  readonly instance: string;
  readonly components: string[];
  readonly spec: ComponentSpec;
  readonly attachment: Attachment;
  readonly deaths: Death[] = [];
  /** It is `down` between a death and a restart, and `over` when it won't restart. A `spare` starts only if a `scale` asks for it. */
  state: 'new' | 'spare' | 'starting' | 'ready' | 'down' | 'over';
  /** When it last died or came back. */
  changedAtMs = 0;
  /** On a cluster, its own ways in. The proxy uses them on behalf of an instance that is behind it. */
  clusterUrls: ClientUrls | undefined;
  readonly #context: WorkerContext;
  readonly #finished = new Set<string>();
  #process: Running | undefined;
  #signaller: Signaller | undefined;
  /** The fault that is ending it. */
  #endedBy: { fault: string; sinceMs: number; stop?: { wasForced: boolean } } | undefined;
  #pauses = 0;
  #resume: Promise<(() => Promise<unknown>) | undefined> | undefined;
  #isRetired = false;
  #awaited = '';
  #mayRestart = false;
  #restart: NodeJS.Timeout | undefined;
  #ended: Promise<void> = Promise.resolve();
  #isStopped = false;

  constructor(name: string, number: number, spec: ComponentSpec, context: WorkerContext) {
    this.name = name;
    this.instance = `${name}-${number}`;
    this.components = namesOf(name, spec);
    this.spec = spec;
    this.state = number > spec.instances ? 'spare' : 'new';
    this.attachment = context.attach(this.instance, spec);
    this.#context = context;
  }

  get isRunning(): boolean {
    return this.#process !== undefined && this.#process.exit === undefined;
  }

  get isPaused(): boolean {
    return this.#pauses > 0 && this.isRunning;
  }

  /** From now on an exit is part of the run, and no longer a failure to start. */
  allowRestarts(): void {
    this.#mayRestart = true;
  }

  start(): void {
    const { env, containers, onError, signal } = this.#context;
    const { spec, instance, attachment } = this;
    const shell = this.#shell;
    const heartbeats = (): Heartbeat[] =>
      this.#context
        .heartbeats()
        .filter((heartbeat) => heartbeat.instance === instance && !this.#finished.has(heartbeat.incarnation));
    const drain = spec.drains === undefined ? undefined : drainOf(spec.drains);
    const launch = shell.spec(drain?.command ?? spec.command ?? '', instance, spec.env, {
      ...env,
      ...drain?.env,
    });
    attachment.prepare(launch.env);
    launch.awaited = spec.ready.by === 'log' ? spec.ready.text : undefined;
    const child =
      containers && spec.service !== undefined ? containers.start(instance, launch) : shell.start(launch);
    const check = readinessCheck({ instance, spec, shell, heartbeats, hasPrinted: () => child.hasPrinted });
    this.#process = child;
    this.#signaller = new Signaller(shell, instance, spec, child);
    this.#endedBy = undefined;
    this.#isRetired = false;
    this.#pauses = 0;
    this.#awaited = check.awaited;
    this.state = 'starting';
    this.#ended = child.exited.then((exit) => this.#exited(exit)).catch(onError);

    const isReady = async (): Promise<boolean> =>
      child.exit !== undefined || this.#isStopped || (spec.job ? attachment.hasConnected : check.holds());
    until(isReady, { timeoutMs: spec.readyWithin, everyMs: check.everyMs, signal })
      .then((inTime) => inTime && child.exit === undefined && this.#becameReady())
      .catch(onError);
  }

  /** Throws if it has exited. */
  assertAlive(): void {
    const exit = this.#process?.exit;
    if (exit) throw this.failedStart(describeExit(exit));
  }

  /** If it has exited, resolves when its last observations have been published and its death is on record. */
  async awaitExitRecorded(): Promise<void> {
    if (!this.isRunning) await this.#ended;
  }

  /** A sentence that says why it could not reach the broker, or why its adapter can't see it. */
  get obstacle(): string | undefined {
    const { obstacle } = this.attachment;
    return obstacle && `${plain(this.instance)} tried to use the broker, but ${plain(obstacle)}.`;
  }

  failedStart(how: string): InputError {
    const log = this.#endOfLog;
    const advice =
      this.obstacle ??
      this.attachment.dependencyObstacle ??
      adviceOnFailedStart(this.name, this.spec, this.#process?.exit?.code, log);
    return new InputError(`${plain(this.instance)} ${how} at start. ${log}\n${advice}`);
  }

  get notReadyError(): InputError {
    const { obstacle, attachment, spec } = this;
    const late = `${plain(this.instance)} is not ready after ${spec.readyWithin / 1000} s`;
    const awaitsBroker = spec.ready.by === 'consumes';
    // We know why it is not consuming, so the general advice about `ready` would only mislead.
    if (obstacle && awaitsBroker) return new InputError(`${late}. ${obstacle} ${this.#endOfLog}`);
    const attempt =
      awaitsBroker && !attachment.hasConnected ? 'Its adapter saw no attempt to connect.' : obstacle;
    const sentences = [
      `${late}: it has not ${plain(this.#awaited)}.`,
      attempt,
      attachment.dependencyObstacle,
      this.#endOfLog,
    ];
    return new InputError(sentences.filter(Boolean).join(' '));
  }

  /** Resolves when its death is on record. */
  async kill(fault: string): Promise<void> {
    const [child, ended] = [this.#process, this.#ended];
    if (!child || child.exit) return;
    this.#endedBy = { fault, sinceMs: nowMs() };
    await this.#signal('SIGKILL', child, signalledExitTimeoutMs);
    child.signal('SIGKILL');
    await ended;
  }

  /** Sends SIGTERM, and SIGKILL if it is still running after `graceMs`. Resolves when its death is on record. */
  async terminate(fault: string, graceMs: number): Promise<void> {
    const [child, ended] = [this.#process, this.#ended];
    if (!child || child.exit) return;
    const stop = { wasForced: false };
    this.#endedBy = { fault, sinceMs: nowMs(), stop };
    if (this.isPaused) await this.#signaller?.send('SIGCONT');
    if (!(await this.#signal('SIGTERM', child, graceMs))) {
      stop.wasForced = true;
      await this.#signal('SIGKILL', child, signalledExitTimeoutMs);
      child.signal('SIGKILL');
    }
    await ended;
  }

  /** Stops it, and keeps it from restarting. */
  async retire(fault: string, graceMs: number): Promise<void> {
    this.#isRetired = true;
    clearTimeout(this.#restart);
    await this.terminate(fault, graceMs);
    await this.#ended;
    this.state = 'spare';
  }

  /** Returns how to resume it, or nothing if it could not be paused. Pauses may overlap. */
  async pause(): Promise<(() => Promise<void>) | undefined> {
    const signaller = this.#signaller;
    if (!signaller || !this.isRunning) return undefined;
    if (this.#pauses++ === 0) this.#resume = signaller.pause();
    const resume = await this.#resume;
    const end = async (): Promise<void> => {
      if (signaller !== this.#signaller || --this.#pauses === 0) await resume?.();
    };
    return resume ? end : end().then(() => undefined);
  }

  /** Resolves when the observations of its dead processes, children included, have been published. */
  async collectDeadProcesses(): Promise<void> {
    await (this.isRunning ? this.attachment.finishDeadChildren() : this.#ended);
  }

  async stop(): Promise<void> {
    const child = this.#process;
    this.#isStopped = true;
    clearTimeout(this.#restart);
    if (child && !child.exit && this.spec.signal !== undefined)
      await this.#signal('SIGKILL', child, signalledExitTimeoutMs);
    await child?.stop();
    await this.#ended;
    await this.attachment.killStrays();
  }

  get #endOfLog(): string {
    return endOfLog(this.#context.shell.logPath(this.instance));
  }

  get #shell(): Shell {
    const { brokerUrl, variables } = this.attachment;
    const names = { EVENTSIM_COMPONENT: this.name, EVENTSIM_INSTANCE: this.instance };
    const { url, nodeUrls } = this.clusterUrls ?? {};
    return this.#context.shell.within(brokerUrl ?? url, {
      ...(nodeUrls && nodeVariables(nodeUrls)),
      ...variables,
      ...names,
    });
  }

  /** Sends the signal, and resolves with whether the process exited in time. */
  async #signal(name: NodeJS.Signals, child: Running, timeoutMs: number): Promise<boolean> {
    const hasExited = (): boolean => child.exit !== undefined;
    const isInterrupted = (): boolean => name === 'SIGTERM' && this.#context.signal.aborted;
    if (await this.#signaller?.send(name))
      await until(() => hasExited() || isInterrupted(), { timeoutMs, everyMs: 5 });
    return hasExited();
  }

  #becameReady(): void {
    this.state = 'ready';
    const last = this.deaths.at(-1);
    if (this.#mayRestart && (last || !this.spec.job)) this.changedAtMs = nowMs();
    // An earlier restart may have died before it was ready, so several deaths can be waiting for their recovery time.
    for (const death of this.deaths) death.recoveryMs ??= this.changedAtMs - death.atMs;
  }

  async #exited(exit: Exit): Promise<void> {
    if (this.#isStopped) return;
    const atMs = nowMs();
    this.state = 'down';
    this.changedAtMs = atMs;
    const cause = this.#endedBy;
    // If the process exited by itself just before our SIGKILL came, the fault did not cause its death.
    const endedBy =
      cause?.stop || exit.signal === 'SIGKILL' || this.spec.signal !== undefined ? cause : undefined;
    const { incarnations, disconnected, aimedKill } = await this.attachment.finish(
      endedBy ? (endedBy.stop ? 'stopped' : 'killed') : exit.code === 0 ? 'clean' : 'crashed',
    );
    for (const incarnation of incarnations) this.#finished.add(incarnation);
    const fault = aimedKill ?? endedBy?.fault ?? null;
    const isDone = this.spec.job && exit.code === 0 && fault === null;
    if (!isDone) {
      const { instance, components } = this;
      this.deaths.push({
        instance,
        components,
        incarnations,
        atMs,
        how: describeExit(exit),
        fault,
        disconnected,
        recoveryMs: null,
        stop: endedBy?.stop ? { ...endedBy.stop, tookMs: atMs - endedBy.sinceMs } : null,
      });
    }
    const delayMs = this.spec.restart;
    if (isDone || delayMs === undefined || !this.#mayRestart || this.#isStopped || this.#isRetired)
      this.state = 'over';
    else this.#restart = setTimeout(() => this.start(), Math.max(0, atMs + delayMs - nowMs()));
  }
}
