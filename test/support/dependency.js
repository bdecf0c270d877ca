// A dependency proxy with no events or faults around it, for the tests of one protocol.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { DependencyConnection } from '#dist/adapters/proxy/dependency/connection.js';
import { dependencyAddress, throughProxy } from '#dist/base/dependency-url.js';

/**
 * Listens in front of the service at `url`. `settled` gets each operation with its `rows`, as objects, and its `ending`.
 * Set `hit` to a function of ('before' or 'after', step, operations) that returns what a fault would do, such as
 * `{ afterwards: 'reset' }`, `{ error: 'deadlock' }` or `{ hold: { ms: 50 } }`.
 */
export async function proxyTo(url, protocol) {
  const [opener, address] = [protocol(), dependencyAddress(url)];
  const proxy = { settled: [], unreadable: [], problems: [], connections: new Set(), hit: undefined };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    const connection = new DependencyConnection(socket, {
      operation: (heading) => ({
        ...heading,
        rows: [],
        changedRows: undefined,
        isPartlyUnread: false,
        addRow(fields) {
          this.rows.push(Object.fromEntries(fields));
        },
      }),
      settle(operations, ending) {
        for (const operation of operations) proxy.settled.push({ ...operation, ending });
      },
      get mayIntervene() {
        return proxy.hit !== undefined;
      },
      hit: (when, step, operations) => proxy.hit?.(when, step, operations),
      unreadable: (reason) => proxy.unreadable.push(reason),
      onProblem: (problem) => proxy.problems.push(problem),
      onEnded: () => proxy.connections.delete(connection),
    });
    proxy.connections.add(connection);
    void connection.open(opener, address);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  return Object.assign(proxy, {
    port,
    url: throughProxy(url, port),
    close() {
      server.close();
      for (const connection of proxy.connections) connection.cut('reset');
    },
  });
}
