// The PostgreSQL proxy in a process of its own, for postgres.js. It answers each message with what it has seen so far.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { DependencyConnection } from '#dist/adapters/proxy/dependency/connection.js';
import { postgres } from '#dist/adapters/proxy/postgres/protocol.js';
import { dependencyAddress } from '#dist/base/dependency-url.js';

const [opener, address] = [postgres(), dependencyAddress(process.argv[2])];
const seen = { committedRows: 0, problems: [] };

class CountedOperation {
  rows = 0;
  changedRows = undefined;
  isPartlyUnread = false;
  constructor({ kind }) {
    this.kind = kind;
  }
  addRow() {
    this.rows++;
  }
}

const observer = {
  operation: (heading) => new CountedOperation(heading),
  settle(operations, ending) {
    if (ending === 'committed') for (const { rows } of operations) seen.committedRows += rows;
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
process.on('message', () => process.send({ ...seen, peakMb: process.resourceUsage().maxRSS / 1024 }));
process.on('disconnect', () => process.exit());
process.send(server.address().port);
