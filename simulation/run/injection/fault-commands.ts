import { wallMs } from '../../../base/clock.js';
import { type Fault, faultToWire } from '../../../schemas/fault.js';
import { type AnyFaultCommand, faultMessageOf } from '../../../schemas/fault-command.js';
import type { FaultSelection } from '../../actions/core/ports.js';
import { dependenciesAimedAt } from '../../scenario/dependency-references.js';
import { leaseMs, renewEveryMs } from '../../testbed/monitor/command-sender.js';
import type { Testbed } from '../../testbed/testbed.js';

type Parts = Pick<Testbed, 'scenario' | 'system' | 'connection' | 'commands'>;

const everyMessage = {
  from: null,
  instance: null,
  queue: null,
  routingKey: null,
  where: null,
  threshold: 1,
  limit: null,
  nth: null,
  everyNth: null,
};

/** The fault commands that are in force at the adapters. It renews their leases until they are withdrawn. */
export class FaultCommands {
  readonly #parts: Parts;
  readonly #active = new Map<string, AnyFaultCommand>();
  #renewal: NodeJS.Timeout | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  send(
    { id, salt }: Pick<AnyFaultCommand, 'id' | 'salt'>,
    fault: Fault,
    { dependency, ...selection }: FaultSelection,
  ): void {
    const { scenario, system, connection } = this.#parts;
    const command = system.registerFault({
      ...connection.scope,
      id,
      salt,
      ...faultToWire(fault),
      ...everyMessage,
      ...selection,
      ...(dependency && {
        dependencies: dependenciesAimedAt(scenario.system, dependency),
        table: dependency.table ?? null,
      }),
      leaseMs,
      issuedAtMs: wallMs(),
      shares: null,
    });
    this.#active.set(id, command);
    this.#publish(command);
    this.#renewal ??= setInterval(() => {
      for (const active of this.#active.values()) this.#publish({ ...active, issuedAtMs: wallMs() });
    }, renewEveryMs);
  }

  withdraw(id: string): void {
    const { system, connection, commands } = this.#parts;
    if (!this.#active.delete(id)) return;
    system.unregisterFault(id);
    commands.send('HealCommand', { ...connection.scope, id });
    if (this.#active.size > 0) return;
    clearInterval(this.#renewal);
    this.#renewal = undefined;
  }

  #publish(command: AnyFaultCommand): void {
    const { name, value } = faultMessageOf(command);
    this.#parts.commands.send(name, value);
  }
}
