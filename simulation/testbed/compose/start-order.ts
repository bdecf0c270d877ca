import { sleep, until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import { endOfLog } from '../processes/log-file.js';
import { describeExit } from '../processes/supervisor.js';
import type { Container } from './engine/container.js';
import type { ContainerProcess } from './engine/container-process.js';
import { restartsItself } from './file/compose-model.js';
import type { Member } from './plan/run-file.js';

export interface StartOrderParts {
  members: readonly Member[];
  containerOf: (member: Member) => Container;
  /** Starts a service that is no component. */
  launch: (member: Member) => ContainerProcess;
  /** The last start of a member's container. */
  processOf: (member: Member) => ContainerProcess | undefined;
  /** Whether a store or a dependency takes connections. It is true of any other service. */
  isListening: (member: Member) => Promise<boolean>;
  /** The command of the health check that its image has. */
  imageCheckOf: (member: Member) => Promise<string[] | undefined>;
  logOf: (member: Member) => string;
  timeoutMs: number;
  signal: AbortSignal;
}

const restartDelayMs = 500;
const checkEveryMs = 200;

/**
 * Starts the services that are no components, and honours `depends_on` for all. Compose would do that too, but it runs a
 * health check only at its `interval`, which would add tens of seconds to every trial of `explore`.
 */
export class StartOrder {
  readonly #parts: StartOrderParts;
  readonly #waits = new Map<string, Promise<void>>();

  constructor(parts: StartOrderParts) {
    this.#parts = parts;
  }

  /** Resolves when all that the member depends on is as its `depends_on` asks. */
  async before({ service }: Member): Promise<void> {
    const waits = Object.entries(service.depends_on).map(([name, { condition }]) => {
      const other = this.#memberNamed(name);
      // A job starts only with the traffic, and a component that is no job never completes.
      const isMoot =
        other?.instance && (other.instance.spec.job || condition === 'service_completed_successfully');
      return other && !isMoot ? this.#reach(other, condition) : Promise.resolve();
    });
    await Promise.all(waits);
  }

  /** Starts the services that are no components. With `areComponentsUp` false, it leaves out those that need a component. */
  async startOthers(areComponentsUp: boolean): Promise<void> {
    const { members } = this.#parts;
    const others = members.filter(
      (member) => !member.instance && (areComponentsUp || !this.#needsComponent(member)),
    );
    const conditionsOn = ({ name }: Member): string[] =>
      members.flatMap(({ service }) => service.depends_on[name]?.condition ?? []);
    await Promise.all(
      others.flatMap((member) =>
        ['service_started', ...conditionsOn(member)].map((each) => this.#reach(member, each)),
      ),
    );
  }

  #memberNamed(name: string): Member | undefined {
    return this.#parts.members.find((member) => member.name === name);
  }

  /** Compose refuses a file whose `depends_on` has a circle, so this ends. */
  #needsComponent({ service }: Member): boolean {
    return Object.keys(service.depends_on)
      .flatMap((name) => this.#memberNamed(name) ?? [])
      .some((other) => other.instance !== undefined || this.#needsComponent(other));
  }

  #reach(member: Member, condition: string): Promise<void> {
    const key = `${condition} ${member.name}`;
    const wait = this.#waits.get(key) ?? this.#await(member, condition);
    this.#waits.set(key, wait);
    return wait;
  }

  async #await(member: Member, condition: string): Promise<void> {
    const { processOf, containerOf, isListening, signal } = this.#parts;
    if (condition === 'service_started') {
      if (!member.instance) await this.before(member).then(() => this.#keepRunning(member));
      const isUp = async (): Promise<boolean> =>
        (await processOf(member)?.started) === true && isListening(member);
      return this.#until(member, isUp, 'taken connections');
    }
    await this.#reach(member, 'service_started');
    if (condition === 'service_completed_successfully')
      return this.#until(member, () => processOf(member)?.exit?.code === 0, 'completed');
    const command = await this.#healthCheckOf(member);
    if (command)
      await this.#until(
        member,
        () => containerOf(member).succeeds(command, signal),
        'passed its health check',
      );
  }

  async #healthCheckOf(member: Member): Promise<string[] | undefined> {
    const { test, disable } = member.service.healthcheck ?? {};
    const [form, ...words] = disable ? [] : (test ?? (await this.#parts.imageCheckOf(member)) ?? []);
    if (form === 'CMD-SHELL') return ['/bin/sh', '-c', words.join(' ')];
    return form === 'CMD' ? words : undefined;
  }

  #keepRunning(member: Member): void {
    const { launch, signal } = this.#parts;
    signal.throwIfAborted();
    const again = async ({ code }: { code: number | null }): Promise<void> => {
      if (code === 0 || !restartsItself(member.service)) return;
      await sleep(restartDelayMs, signal);
      this.#keepRunning(member);
    };
    // It rejects only when the run is over.
    launch(member)
      .exited.then(again)
      .catch(() => {});
  }

  async #until(member: Member, holds: () => boolean | Promise<boolean>, awaited: string): Promise<void> {
    const { processOf, logOf, timeoutMs, signal } = this.#parts;
    const name = `The service ${quoted(member.name)}`;
    const isSettled = async (): Promise<boolean> => {
      const exit = processOf(member)?.exit;
      if (await holds()) return true;
      const willRestart = exit?.code !== 0 && exit?.error === undefined && restartsItself(member.service);
      if (!exit || (willRestart && !member.instance)) return false;
      throw new InputError(
        `${name} ${describeExit(exit)} before it had ${awaited}. ${endOfLog(logOf(member))}`,
      );
    };
    if (!(await until(isSettled, { timeoutMs, everyMs: checkEveryMs, signal })))
      throw new InputError(
        `${name} has not ${awaited} after ${timeoutMs / 1000} s. If it needs longer, raise system.compose.readyWithin. ${endOfLog(logOf(member))}`,
      );
  }
}
