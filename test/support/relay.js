import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A TCP relay in front of the test broker, which can be cut and mended. It can hide that a client has hung up. */
export async function relayTo(url, { hidesHangUp = false } = {}) {
  const address = new URL(url);
  const { hostname, port } = address;
  const sockets = new Set();
  const clients = [];
  let isCut = false;
  const server = createServer((client) => {
    if (isCut) return void client.destroy();
    const upstream = connect(Number(port), hostname);
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
    clients.push(client);
    client.pipe(upstream, { end: !hidesHangUp }).pipe(client);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  address.port = server.address().port;
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  return {
    url: address.href,
    cut,
    sendToClients: (bytes) => clients.forEach((client) => client.write(bytes)),
    mend: () => (isCut = false),
    close() {
      cut();
      server.close();
    },
  };
}
