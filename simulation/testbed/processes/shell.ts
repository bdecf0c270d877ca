import { rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { unescape } from 'node:querystring';
import { until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { readTextFile } from '../../../base/files/text-file.js';
import { type Mask, masked } from './capped-log.js';
import { endOfLog } from './log-file.js';
import { addressMasksOf, tokenMasksOf } from './masks.js';
import { describeExit, type Supervised, type Supervisor } from './supervisor.js';
import type { Exit, ProcessSpec } from './supervisor-protocol.js';
import { brokerVariables } from './variables.js';

type Env = Record<string, string>;

export interface ShellOptions {
  supervisor: Supervisor;
  /** The scenario's folder. */
  cwd: string;
  /** The folder for the components' output. */
  logs: string;
  /** `$EVENTSIM_SCRATCH` */
  scratch: string;
  /** What must not appear in a log. */
  masks: readonly Mask[];
  /** Those of `system.envFile`. EventSim's own variables replace them, since they hold the addresses that a run redirects. */
  fileVariables: Env;
  /** `system.env` */
  env: Env;
  brokerUrl: string;
  /** Further variables that EventSim sets. Like `AMQP_URL`, they are expanded where a command or an `env` value has `${NAME}`. */
  variables?: Env;
  signal: AbortSignal;
}

const stopGraceMs = 1000;
/** Makes `sh` wait for its program after a SIGTERM. Otherwise `sh` would exit at once, and we could not see when the program ends. */
const waitForChild = "trap 'exit $?' TERM; ";
const setupTimeoutMs = 600_000;
const queryTimeoutMs = 30_000;
const maxFailuresShown = 10;

export const logName = (name: string): string => `${encodeURIComponent(name).slice(-200)}.log`;

/**
 * Runs a scenario's commands, in its folder and with its environment.
 *
 * A command's text may hold a password, and its output may repeat that text. So only a component's output is kept
 * with the recording. That of every other command goes to a temporary folder, and no reason in a report quotes it.
 * When such a command fails, the end of its output is shown on the terminal.
 */
export class Shell {
  readonly #options: ShellOptions;
  readonly #setups: Supervised[] = [];
  /** The temporary folder for the commands' output. */
  readonly #unrecorded: string;
  readonly #failures: Map<string, string>;

  constructor(options: ShellOptions, parent?: Shell) {
    this.#options = options;
    this.#unrecorded = parent ? parent.#unrecorded : options.supervisor.temporaryFolder();
    this.#failures = parent ? parent.#failures : new Map<string, string>();
  }

  /** The scenario's folder, in which the commands run. */
  get folder(): string {
    return this.#options.cwd;
  }

  /** A shell for one instance's commands. `brokerUrl` is given if the instance connects through its own port of the proxy. */
  within(brokerUrl: string | undefined, variables: Env): Shell {
    const options = this.#options;
    return new Shell(
      {
        ...options,
        brokerUrl: brokerUrl ?? options.brokerUrl,
        variables: { ...options.variables, ...variables },
      },
      this,
    );
  }

  logPath(name: string): string {
    return join(this.#options.logs, logName(name));
  }

  /** What the failed commands printed. It may hold a password, so it is shown on the terminal and never written to a file. */
  get failureLines(): string[] {
    return [...this.#failures.values()].flatMap((text) => text.split('\n'));
  }

  /** Keeps the last failure of each name for the terminal. With no details, the failure is forgotten. */
  noteFailure(name: string, details: string | undefined): void {
    if (details === undefined) this.#failures.delete(name);
    else if (this.#failures.size < maxFailuresShown || this.#failures.has(name))
      this.#failures.set(name, masked(`${name} failed. ${details}`, this.#options.masks));
  }

  /** Describes a process for any command but a component's. Its log goes to the temporary folder. */
  stepSpec(command: string, name: string, own: Env = {}): ProcessSpec {
    return { ...this.spec(command, name, own), log: join(this.#unrecorded, logName(name)) };
  }

  /**
   * Describes a process for an instance of a component, whose log is kept with the recording. `own` is the component's
   * `env`, in which `${NAME}` is expanded. `ours` are EventSim's variables, which are set as they are.
   */
  spec(command: string, name: string, own: Env = {}, ours: Env = {}): ProcessSpec {
    const { cwd, scratch, brokerUrl, fileVariables, env, variables, masks } = this.#options;
    const known = new Map(
      Object.entries({
        ...brokerVariables(brokerUrl),
        ...variables,
        EVENTSIM_SCRATCH: scratch,
      }),
    );
    const expand = (text: string, may: RegExp): string =>
      text.replace(/\$\{(\w+)\}/g, (whole, variable: string) => {
        const value = known.get(variable);
        return value !== undefined && may.test(value) ? value : whole;
      });
    const users = Object.entries({ ...env, ...own }).map(([key, value]): [string, string] => [
      key,
      expand(value, /^/),
    ]);
    return {
      command: '/bin/sh',
      // A value that the shell would read as syntax is left for the shell to take from the environment.
      args: ['-c', waitForChild + expand(command, /^[\w:/@%.-]*$/)],
      cwd,
      env: {
        ...process.env,
        ...fileVariables,
        ...Object.fromEntries(known),
        ...Object.fromEntries(users),
        ...ours,
      },
      log: this.logPath(name),
      masks: [...masks, ...addressMasksOf(brokerUrl), ...tokenMasksOf(command)],
      graceMs: stopGraceMs,
    };
  }

  start(spec: ProcessSpec): Supervised {
    return this.#options.supervisor.spawn(spec);
  }

  /** Runs `system.setup`. Whatever it leaves running in the background lasts until `stop`. */
  async setUp(command: string): Promise<void> {
    const spec = { ...this.stepSpec(command, 'setup'), keepsGroup: true };
    const child = this.start(spec);
    this.#setups.push(child);
    await until(() => child.exit !== undefined, { timeoutMs: setupTimeoutMs, signal: this.#options.signal });
    if (child.exit?.code === 0) return;
    const what = child.exit ? describeExit(child.exit) : `took more than ${setupTimeoutMs / 60_000} minutes`;
    throw new InputError(`system.setup ${what}. ${endOfLog(spec.log)}`);
  }

  async succeeds(spec: ProcessSpec, signal = this.#options.signal): Promise<boolean> {
    return (await this.#options.supervisor.run(spec, queryTimeoutMs, signal))?.code === 0;
  }

  /** Runs a command, and says how it failed. Undefined if it succeeded. */
  async problemWith(spec: ProcessSpec): Promise<string | undefined> {
    const { supervisor, signal } = this.#options;
    return this.problemOf(spec.log, await supervisor.run(spec, queryTimeoutMs, signal));
  }

  /** Like `succeeds`, but it also runs after the run was interrupted. Resuming or killing a container must still happen then. */
  succeedsRegardless(spec: ProcessSpec): Promise<boolean> {
    return this.succeeds(spec, new AbortController().signal);
  }

  /** Hands the supervisor a command to run if this process dies. The returned function runs it at once instead, and says how it failed. */
  ownUndo(spec: ProcessSpec, after?: Supervised): () => Promise<string | undefined> {
    const undo = this.#options.supervisor.ownUndo(spec, after);
    return async () => {
      const exit = await undo();
      return this.problemOf(spec.log, exit);
    };
  }

  /** How a command failed, in words that are safe to record. Undefined if it succeeded. */
  problemOf(log: string, exit: Exit | undefined): string | undefined {
    const name = unescape(basename(log, '.log'));
    this.noteFailure(`The command ${name}`, exit?.code === 0 ? undefined : endOfLog(log));
    return exit?.code === 0 ? undefined : `${describeExit(exit)}.`;
  }

  /** What the command prints. Throws if it fails. */
  async output(command: string, name: string): Promise<string> {
    const step = this.stepSpec(command, name);
    const spec = { ...step, output: `${step.log}.out` };
    for (const path of [spec.log, spec.output]) rmSync(path, { force: true });
    const problem = await this.problemWith(spec);
    if (problem === undefined) return readTextFile(spec.output);
    throw new InputError(`it ${problem}`);
  }

  async stop(): Promise<void> {
    await Promise.all(this.#setups.map((child) => child.stop()));
  }
}
