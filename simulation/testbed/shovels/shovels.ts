import { codeOf, InputError, messageOf } from '../../../base/errors.js';
import { nearest, plain, quoted } from '../../../base/text.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import { isShovel, shovelComponent } from '../../../schemas/routing.js';
import type { ShovelRecord } from '../../recording/manifest.js';
import { faultsIn } from '../../scenario/faults-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import { type ShovelSpec, shovelsIn } from '../../scenario/shovels.js';
import { allNames } from '../../scenario/system-section.js';
import type { Broker, OwnBroker } from '../broker/broker.js';
import { obstacleToJoining } from './placement.js';
import { Shovel, type ShovelParts } from './shovel.js';

export interface ShovelsParts extends Omit<ShovelParts, 'broker'> {
  scenario: Scenario;
  broker: Broker | OwnBroker;
  inspector: Inspector;
}

const notFound = 404;

/**
 * The shovels of a run's definitions file. They are set up in two steps, both before the first event:
 *
 * 1. Before the components start, those that stay within one vhost. RabbitMQ starts them as it loads the file, and a
 *    component may rely on a queue that one of them declares.
 * 2. When the components have declared what they need, those that wait for such a declaration, and those between two
 *    brokers or vhosts that `obstacleToJoining` lets through.
 *
 * The ledger is told of the others, so that an event which stops at one is `unknown`.
 */
export class Shovels {
  /** Those that may run, each of which needs a port of the proxy. */
  readonly planned: Shovel[] = [];
  readonly #parts: ShovelsParts;
  readonly #specs: ShovelSpec[];
  /** Why a shovel is left out, by its name. */
  readonly #obstacles = new Map<string, string>();

  constructor(parts: ShovelsParts) {
    const { scenario, broker } = parts;
    this.#parts = parts;
    this.#specs = shovelsIn(scenario.definitions);
    for (const spec of this.#specs) {
      if (spec.obstacle !== undefined) this.#obstacles.set(spec.name, spec.obstacle);
      else if (allNames(scenario.system).includes(shovelComponent(spec.name)))
        this.#obstacles.set(spec.name, 'a component has its name');
      else if ('request' in broker && !scenario.system.isRunning)
        this.planned.push(new Shovel(spec, { ...parts, broker }));
      else this.#obstacles.set(spec.name, 'the run did not start the broker');
    }
  }

  get running(): Shovel[] {
    return this.planned.filter(({ isSetUp }) => isSetUp);
  }

  get records(): ShovelRecord[] {
    return this.#specs.map(({ name, joinsVhosts }) => ({
      name,
      joinsVhosts,
      obstacle: this.#obstacles.get(name) ?? null,
      hasFinished: this.planned.some(({ spec, hasFinished }) => spec.name === name && hasFinished),
    }));
  }

  /** What waits for a shovel that is yet to reconnect would look lost, unless it is the broker that keeps refusing the shovel. */
  get doubts(): string[] {
    return this.running
      .filter(
        ({ isReconnecting, attachment }) => isReconnecting && !/: 4\d\d /.test(attachment.obstacle ?? ''),
      )
      .map(
        ({ spec }) =>
          `The shovel ${quoted(spec.name)} had not reconnected when the run ended. Give lifecycle.drain more time than its reconnect-delay.`,
      );
  }

  async startBeforeComponents(): Promise<void> {
    this.#checkNames();
    for (const shovel of this.planned)
      if (!shovel.spec.joinsVhosts && (await this.#missingFor(shovel.spec)) === undefined)
        await shovel.start();
  }

  /** Call it when the ledger knows the bindings. Resolves with the names of all the shovels that run. */
  async startRest(): Promise<string[]> {
    const waiting = this.planned.filter(({ isSetUp }) => !isSetUp);
    await this.#leaveOutMisfits(waiting.flatMap(({ spec }) => (spec.joinsVhosts ? spec : [])));
    this.#checkNames();
    for (const shovel of waiting.filter(({ spec }) => !this.#obstacles.has(spec.name))) {
      const missing = await this.#missingFor(shovel.spec);
      if (missing !== undefined)
        throw new InputError(
          `The shovel ${quoted(shovel.spec.name)} of the definitions file can't start: ${missing}. Declare that in the file, or in system.setup.`,
        );
      await shovel.start();
    }
    return this.running.map(({ spec }) => spec.name);
  }

  async remove(): Promise<void> {
    for (const shovel of this.planned) await shovel.remove();
  }

  async #leaveOutMisfits(joining: readonly ShovelSpec[]): Promise<void> {
    if (joining.length === 0) return;
    const { monitor, inspector } = this.#parts;
    const { topology } = monitor.ledger;
    const read = new Set<string>();
    for (const queue of topology.queues) {
      const readers = topology.consumersOf(queue);
      // Only the broker knows of a consumer that has no adapter.
      const state = readers.length === 0 ? await inspector.queue(queue) : undefined;
      if (state ? state === 'exclusive' || state.consumers > 0 : !readers.every(isShovel)) read.add(queue);
    }
    const all = this.planned.map(({ spec }) => spec);
    for (const spec of joining) {
      const missing = await this.#missingFor(spec);
      const obstacle =
        missing === undefined
          ? obstacleToJoining(spec, all, { topology, isRead: (queue) => read.has(queue) })
          : `one of its ends is not in the run (${missing})`;
      if (obstacle !== undefined) this.#obstacles.set(spec.name, obstacle);
    }
  }

  /** The broker's words on the first thing that the shovel needs, does not declare itself, and would not find. */
  async #missingFor({ options, source, destination }: ShovelSpec): Promise<string | undefined> {
    const { exchange } = source;
    const queues = [
      options['src-predeclared'] === true ? source.queue : undefined,
      options['dest-predeclared'] === true && destination.exchange === '' ? destination.key : undefined,
    ];
    try {
      await this.#parts.inspector.ask(async (channel) => {
        if (exchange) await channel.checkExchange(exchange);
        for (const queue of queues) if (queue) await channel.checkQueue(queue);
      });
      return undefined;
    } catch (error) {
      if (codeOf(error) !== notFound) throw error;
      return plain(/NOT_FOUND - .*(?="$)/s.exec(messageOf(error))?.[0] ?? messageOf(error));
    }
  }

  /** A compose file's shovels are not known when the scenario is read, so the shovels that it names are checked only here. */
  #checkNames(): void {
    const { faults, lifecycle, system } = this.#parts.scenario;
    const known = this.#specs.map(({ name }) => shovelComponent(name));
    const named = [
      ...faultsIn(faults).flatMap(({ components }) => Object.values(components)),
      ...[...lifecycle.endsAt.flat(), ...lifecycle.mayEndAt].map(({ component }) => component),
      ...Object.keys(lifecycle.keys.components),
    ];
    for (const name of named.filter((each) => isShovel(each) && !allNames(system).includes(each))) {
      const spec = this.#specs[known.indexOf(name)];
      const obstacle = spec && this.#obstacles.get(spec.name);
      const start = `The scenario names ${quoted(name)}`;
      if (!spec)
        throw new InputError(`${start}, and the definitions have no such shovel.${nearest(name, known)}`);
      if (obstacle !== undefined) throw new InputError(`${start}, which is not set up, because ${obstacle}.`);
    }
  }
}
