import type { ActiveFault } from '../../faults/active.js';
import { isMeantFor, isOnSideOf } from '../../faults/selection.js';
import { firstTimes } from '../../core/first-times.js';
import type { ProxiedConnection } from './proxied-connection.js';

const maxRemembered = 100_000;

type Undos = Map<string, (() => void) | undefined>;

/** Applies the faults that act on whole connections, and undoes each when it ends. */
export class ConnectionFaults {
  /** For each connection, how to undo each fault that it is under. */
  readonly #undos = new Map<ProxiedConnection, Undos>();
  readonly #isFirstStart = firstTimes(maxRemembered);

  add(connection: ProxiedConnection, inForce: ReadonlyMap<string, ActiveFault>): void {
    const undos: Undos = new Map();
    this.#undos.set(connection, undos);
    this.#applyFaults(connection, undos, inForce);
  }

  remove(connection: ProxiedConnection): void {
    this.#undos.delete(connection);
  }

  update(inForce: ReadonlyMap<string, ActiveFault>): void {
    for (const [id, running] of inForce) {
      // A fault that acts once stays in force until it is healed, and must not act again meanwhile.
      if (running.command.step !== null || !running.behavior.once || !this.#isFirstStart(id)) continue;
      for (const connection of this.#undos.keys()) {
        if (connection.isOpen && selects(running, connection))
          running.behavior.once(connection, id, firingReporter(connection, running));
      }
    }
    for (const [connection, undos] of this.#undos) this.#applyFaults(connection, undos, inForce);
  }

  #applyFaults(connection: ProxiedConnection, undos: Undos, inForce: ReadonlyMap<string, ActiveFault>): void {
    for (const [id, undo] of undos) {
      if (inForce.has(id)) continue;
      undos.delete(id);
      if (connection.hinderedBy === id) connection.hinderedBy = undefined;
      undo?.();
    }
    connection.releaseUnless((id) => inForce.has(id));
    for (const [id, running] of inForce) {
      if (!running.behavior.during || undos.has(id) || !selects(running, connection)) continue;
      undos.set(id, running.behavior.during(connection, id, firingReporter(connection, running)));
    }
  }
}

const selects = ({ command }: ActiveFault, { client, dependency }: ProxiedConnection): boolean =>
  client !== undefined &&
  isOnSideOf(command, dependency) &&
  isMeantFor(command, client.reporter.identity.instance, client.component);

/** Returns the fault's `onFired` for one connection. Only the first call is recorded as a hit. */
function firingReporter(
  connection: ProxiedConnection,
  { command: { id }, behavior }: ActiveFault,
): () => void {
  let hasFired = false;
  return () => {
    if (!hasFired) connection.client?.fired(id, 0, connection.dependency);
    if (behavior.during) connection.hinderedBy = id;
    hasFired = true;
  };
}
