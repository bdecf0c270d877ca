import type { ComponentSpec } from '../../scenario/system-section.js';
import type { Shell } from './shell.js';
import type { Running } from './supervisor.js';
import type { ProcessSpec } from './supervisor-protocol.js';

/**
 * Sends signals to one start of an instance. They go to its process group, or to its container if it is a service. A
 * program that a command starts elsewhere is outside that group, so the scenario can give a `signal` command instead.
 */
export class Signaller {
  readonly #shell: Shell;
  readonly #instance: string;
  readonly #spec: ComponentSpec;
  readonly #child: Running;

  constructor(shell: Shell, instance: string, spec: ComponentSpec, child: Running) {
    this.#shell = shell;
    this.#instance = instance;
    this.#spec = spec;
    this.#child = child;
  }

  /** Sends a signal to the component. Returns false if its `signal` command or the container engine failed. */
  async send(name: NodeJS.Signals): Promise<boolean> {
    const command = this.#command(name);
    if (command) return this.#shell.succeedsRegardless(command);
    if (this.#child.send) return this.#child.send(name);
    this.#child.signal(name);
    return true;
  }

  /** Returns how to resume it, or nothing if it could not be paused. */
  async pause(): Promise<(() => Promise<unknown>) | undefined> {
    const command = this.#command('SIGCONT');
    const resume = command ? this.#shell.ownUndo(command) : (): Promise<boolean> => this.send('SIGCONT');
    if (await this.send('SIGSTOP')) return resume;
    await resume();
    return undefined;
  }

  #command(name: string): ProcessSpec | undefined {
    const command = this.#spec.signal;
    if (command === undefined) return undefined;
    return this.#shell
      .within(undefined, { SIGNAL: name })
      .stepSpec(
        /\$\{?SIGNAL\b/.test(command) ? command : `${command.trimEnd()} ${name}`,
        `${this.#instance}-signal`,
        this.#spec.env,
      );
  }
}
