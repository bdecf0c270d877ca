import type { Running } from '../../faults/active.js';
import type { Strike } from '../../faults/fault.js';
import { isMeantFor } from '../../faults/selection.js';
import { firstTimes } from '../../core/oldest.js';
import type { Connection } from './connection.js';

const maxRemembered = 100_000;

/** Keeps each connection under exactly the faults that are in force for its component. */
export class ConnectionFaults {
  /** For each connection, how to undo each fault that it is under. */
  readonly #undos = new Map<Connection, Map<string, () => void>>();
  readonly #isFirstStrike = firstTimes(maxRemembered);

  add(connection: Connection, inForce: ReadonlyMap<string, Running>): void {
    const undos = new Map<string, () => void>();
    this.#undos.set(connection, undos);
    this.#align(connection, undos, inForce);
  }

  remove(connection: Connection): void {
    this.#undos.delete(connection);
  }

  update(inForce: ReadonlyMap<string, Running>): void {
    for (const [id, running] of inForce) {
      // A renewal of its lease must not strike again.
      if (running.command.step !== null || !running.fault.once || !this.#isFirstStrike(id)) continue;
      for (const connection of this.#undos.keys()) {
        if (connection.isOpen && selects(running, connection))
          running.fault.once(connection, strikeOn(connection, running));
      }
    }
    for (const [connection, undos] of this.#undos) this.#align(connection, undos, inForce);
  }

  #align(
    connection: Connection,
    undos: Map<string, () => void>,
    inForce: ReadonlyMap<string, Running>,
  ): void {
    for (const [id, undo] of undos) {
      if (inForce.has(id)) continue;
      undos.delete(id);
      if (connection.heldUpBy === id) connection.heldUpBy = undefined;
      undo();
    }
    connection.releaseUnless((id) => inForce.has(id));
    for (const [id, running] of inForce) {
      if (!running.fault.during || undos.has(id) || !selects(running, connection)) continue;
      undos.set(id, running.fault.during(connection, strikeOn(connection, running)));
    }
  }
}

const selects = ({ command }: Running, { client }: Connection): boolean =>
  client !== undefined && isMeantFor(command, client.reporter.identity.instance, client.component);

function strikeOn(connection: Connection, { command: { id, options }, fault }: Running): Strike {
  let hasFired = false;
  const fired = (): void => {
    if (!hasFired) connection.client?.fired(id);
    if (fault.during) connection.heldUpBy = id;
    hasFired = true;
  };
  return { id, options, fired };
}
