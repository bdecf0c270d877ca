import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export interface TcpSocket {
  localPort: number;
  /** It is 0 for a socket that listens. */
  remotePort: number;
}

/** Any read under /proc can fail, because a process may end during the search or belong to another user. */
function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const portOf = (address = ''): number => Number.parseInt(address.split(':')[1] ?? '', 16);

/** Finds the wanted sockets that the instances of this run hold. It needs Linux's /proc, and finds none elsewhere. */
export function* socketsOfInstances(
  run: string,
  isWanted: (socket: TcpSocket) => boolean,
): Generator<TcpSocket & { instance: string }> {
  const sockets = new Map(
    ['tcp', 'tcp6']
      .flatMap((table) => orUndefined(() => readFileSync(`/proc/net/${table}`, 'utf8'))?.split('\n') ?? [])
      .map((line) => line.trim().split(/\s+/))
      .map((columns): [string, TcpSocket] => [
        `socket:[${columns[9]}]`,
        { localPort: portOf(columns[1]), remotePort: portOf(columns[2]) },
      ])
      .filter(([, socket]) => isWanted(socket)),
  );
  for (const pid of orUndefined(() => readdirSync('/proc'))?.filter((name) => /^\d+$/.test(name)) ?? []) {
    const variables = orUndefined(() => readFileSync(`/proc/${pid}/environ`, 'utf8'))?.split('\0') ?? [];
    const instance = variables.find((variable) => variable.startsWith('EVENTSIM_INSTANCE='));
    if (instance === undefined || !variables.includes(`EVENTSIM_RUN=${run}`)) continue;
    for (const fd of orUndefined(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const socket = sockets.get(orUndefined(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? '');
      if (socket) yield { ...socket, instance: instance.slice(instance.indexOf('=') + 1) };
    }
  }
}
