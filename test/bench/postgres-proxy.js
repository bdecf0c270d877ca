// The PostgreSQL proxy in a process of its own, for postgres.js. It answers each message with what it has seen so far.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { DependencyConnection } from '#dist/adapters/proxy/dependency/connection.js';
import { KnownKeys } from '#dist/adapters/proxy/clients/known-keys.js';
import { SearchedOperation } from '#dist/adapters/proxy/dependency/searched-operation.js';
import { postgres } from '#dist/adapters/proxy/postgres/protocol.js';
import { dependencyAddress } from '#dist/base/dependency-url.js';

const [opener, address] = [postgres(), dependencyAddress(process.argv[2])];
const seen = { committedRows: 0, problems: [] };

const known = new KnownKeys();
known.add(Array.from({ length: 10_000 }, (_, index) => `order-${index}`));

class CountedOperation extends SearchedOperation {
  added = 0;
  addRow(fields) {
    this.added++;
    super.addRow(fields);
  }
}

const observer = {
  operation: (heading) => new CountedOperation(heading, [], known, {}),
  settle(operations, ending) {
    if (ending === 'committed') for (const { added } of operations) seen.committedRows += added;
  },
  mayIntervene: false,
  hit() {},
  unreadable: (reason) => seen.problems.push(reason),
  onProblem: (problem) => seen.problems.push(problem),
  onEnded() {},
};

const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
  void new DependencyConnection(socket, observer).open(opener, address);
});
await once(server.listen(0, '127.0.0.1'), 'listening');
// The system's own figure for the peak starts at that of the parent, which may be higher than ours ever gets.
let peakMb = 0;
setInterval(() => (peakMb = Math.max(peakMb, process.memoryUsage.rss() / 2 ** 20)), 20);
process.on('message', () => process.send({ ...seen, peakMb }));
process.on('disconnect', () => process.exit());
process.send(server.address().port);
