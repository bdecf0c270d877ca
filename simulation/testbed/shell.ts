import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../runtime/clock.js';
import { InputError } from '../../schemas/errors.js';
import { readTextFile } from '../../runtime/text-file.js';
import { endOfLog } from './log-file.js';
import { describeExit, type Supervised, type Supervisor } from './supervisor.js';
import type { ProcessSpec } from './supervisor-protocol.js';

type Env = Record<string, string>;

export interface ShellOptions {
  supervisor: Supervisor;
  /** The scenario's folder. */
  cwd: string;
  runFolder: string;
  /** `system.env` */
  env: Env;
  brokerUrl: string;
  /** Ours, which expand as the broker's address does. */
  variables?: Env;
  signal: AbortSignal;
}

const stopGraceMs = 1000;
/** A shell that died of a SIGTERM at once would leave its program an orphan, whose end we could not await. */
const waitForChild = "trap 'exit $?' TERM; ";
const setupTimeoutMs = 600_000;
const queryTimeoutMs = 30_000;

function addressVariables(url: string): Env {
  const { hostname, port, protocol } = new URL(url);
  return { AMQP_URL: url, AMQP_HOST: hostname, AMQP_PORT: port || (protocol === 'amqps:' ? '5671' : '5672') };
}

/** Runs a scenario's commands, in its folder and with its environment. */
export class Shell {
  readonly #options: ShellOptions;
  readonly #setups: Supervised[] = [];

  constructor(options: ShellOptions) {
    this.#options = options;
  }

  /** For the commands of one instance, which may have a way to the broker of its own. */
  within(brokerUrl: string | undefined, variables: Env): Shell {
    const options = this.#options;
    return new Shell({
      ...options,
      brokerUrl: brokerUrl ?? options.brokerUrl,
      variables: { ...options.variables, ...variables },
    });
  }

  logPath(name: string): string {
    return join(this.#options.runFolder, 'logs', `${encodeURIComponent(name).slice(-200)}.log`);
  }

  /** `own` is the user's, and is expanded. `ours` is not. */
  spec(command: string, name: string, own: Env = {}, ours: Env = {}): ProcessSpec {
    const { cwd, runFolder, brokerUrl, env, variables } = this.#options;
    const known = new Map(
      Object.entries({
        ...addressVariables(brokerUrl),
        ...variables,
        EVENTSIM_SCRATCH: join(runFolder, 'scratch'),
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
      env: { ...process.env, ...Object.fromEntries(known), ...Object.fromEntries(users), ...ours },
      log: this.logPath(name),
      graceMs: stopGraceMs,
    };
  }

  start(spec: ProcessSpec): Supervised {
    return this.#options.supervisor.spawn(spec);
  }

  /** What it leaves running in the background lasts until `stop`. */
  async setUp(command: string): Promise<void> {
    const spec = { ...this.spec(command, 'setup'), keepsGroup: true };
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

  /** For what must be done even though the run was interrupted. */
  succeedsRegardless(spec: ProcessSpec): Promise<boolean> {
    return this.succeeds(spec, new AbortController().signal);
  }

  /** Has the supervisor run this if nobody else does. The returned function runs it now, and says what went wrong. */
  ownUndo(spec: ProcessSpec, after?: Supervised): () => Promise<string | undefined> {
    const undo = this.#options.supervisor.ownUndo(spec, after);
    return async () => {
      const exit = await undo();
      return exit?.code === 0 ? undefined : `${describeExit(exit)}. ${endOfLog(spec.log)}`;
    };
  }

  /** What the command prints. Throws if it fails. */
  async output(command: string, name: string): Promise<string> {
    const { supervisor, signal } = this.#options;
    const spec = { ...this.spec(command, name), errorLog: this.logPath(`${name}-errors`) };
    for (const path of [spec.log, spec.errorLog]) rmSync(path, { force: true });
    const exit = await supervisor.run(spec, queryTimeoutMs, signal);
    if (exit?.code === 0) return readTextFile(spec.log);
    throw new InputError(`it ${describeExit(exit)}. ${endOfLog(spec.errorLog)}`);
  }

  async stop(): Promise<void> {
    await Promise.all(this.#setups.map((child) => child.stop()));
  }
}
