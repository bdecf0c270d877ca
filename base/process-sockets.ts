import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';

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

let tablesBeingRead: Promise<string> | undefined;

/** The kernel's tables may be long, so all who ask at one time share one reading. */
function socketTables(): Promise<string> {
  tablesBeingRead ??= Promise.all(
    ['tcp', 'tcp6'].map((table) => readFile(`/proc/net/${table}`, 'utf8').catch(() => '')),
  ).then((tables) => {
    tablesBeingRead = undefined;
    return tables.join('');
  });
  return tablesBeingRead;
}

const hexPort = (port = 0): string => port.toString(16).toUpperCase().padStart(4, '0');

/**
 * How many of the bytes that were written to a socket are still on our side, and how many its peer has got and not read.
 * Undefined unless the peer is on this machine, and that has Linux's /proc.
 */
export async function bytesInTransit({
  localPort,
  remotePort,
}: {
  localPort?: number | undefined;
  remotePort?: number | undefined;
}): Promise<{ unsent: number; unread: number } | undefined> {
  const tables = await socketTables();
  // A line has the local address, the remote one, the state, of which 01 is ESTABLISHED, and the two queues.
  const queuesOf = (from?: number, to?: number): RegExpExecArray | null =>
    new RegExp(`:${hexPort(from)} \\w+:${hexPort(to)} 01 (\\w+):(\\w+)`).exec(tables);
  const [unsent, unread] = [queuesOf(localPort, remotePort)?.[1], queuesOf(remotePort, localPort)?.[2]];
  if (unsent === undefined || unread === undefined) return undefined;
  return { unsent: Number.parseInt(unsent, 16), unread: Number.parseInt(unread, 16) };
}
