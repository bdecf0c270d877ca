import { connect, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { until } from '../../../base/clock.js';

/** The container's port that is published for the tunnel, and the one at which its own programs enter it. */
export const tunnelPort = 5680;
const entryPort = 5681;
const host = '127.0.0.1';
const retryMs = 200;
const upTimeoutMs = 30_000;
/** The relay greets with one byte. Two more, which name a port, come when a program has called. */
const [greetingBytes, portBytes] = [1, 2];

const relay = `
  Options = [binary, {active, false}, {nodelay, true}, {reuseaddr, true}],
  {ok, Entry} = gen_tcp:listen(${entryPort}, [{backlog, 128} | Options]),
  {ok, Published} = gen_tcp:listen(${tunnelPort}, Options),
  Close = fun(A, B) -> gen_tcp:close(A), gen_tcp:close(B) end,
  Copy = fun Copy(From, To) ->
    case gen_tcp:recv(From, 0) of
      {ok, Bytes} -> gen_tcp:send(To, Bytes), Copy(From, To);
      _ -> Close(From, To)
    end
  end,
  Serve = fun Serve() ->
    {ok, Host} = gen_tcp:accept(Published),
    gen_tcp:send(Host, <<0>>),
    {ok, Caller} = gen_tcp:accept(Entry),
    case inet:sockname(Caller) of
      {ok, {{127, 1, High, Low}, _}} ->
        gen_tcp:send(Host, <<High, Low>>),
        spawn(fun() -> Copy(Host, Caller) end),
        spawn(fun() -> Copy(Caller, Host) end);
      _ -> Close(Host, Caller)
    end,
    Serve()
  end,
  Serve().`;

/** The tunnel's other end. It is in Erlang, which every image of RabbitMQ has. */
export const relayCommand = ['erl', '-noshell', '+S', '1', '+sbwt', 'none', '-eval', relay];

/** An address inside the broker's container, and how to stop it from leading anywhere. */
export interface WayToHost {
  host: string;
  port: number;
  close: () => void;
}

/**
 * Lets a shovel in the broker's container reach the run's proxy, which listens on the host's loopback address. A container
 * has no portable way to connect to its host, so the host keeps one connection waiting at a relay in the container, and
 * the relay joins the next caller to that. The address that was called names the host's port: 127.1.31.144 is 8080, which
 * is 31 × 256 + 144.
 */
export class HostTunnel {
  readonly #publishedPort: number;
  readonly #allowed = new Set<number>();
  readonly #sockets = new Set<Socket>();
  #isUp = false;
  #isClosed = false;

  constructor(publishedPort: number) {
    this.#publishedPort = publishedPort;
    this.#wait();
  }

  /** No other port of the host can be reached than those that have been opened here. */
  async open(port: number, signal: AbortSignal): Promise<WayToHost> {
    if (!(await until(() => this.#isUp, { timeoutMs: upTimeoutMs, signal })))
      throw new Error(`The relay in the broker's container did not answer within ${upTimeoutMs / 1000} s`);
    this.#allowed.add(port);
    return {
      host: `127.1.${port >> 8}.${port & 255}`,
      port: entryPort,
      close: () => this.#allowed.delete(port),
    };
  }

  /** Call it when the container has stopped or started. Its network goes with it, so its connections may never be closed. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  close(): void {
    this.#isClosed = true;
    this.cut();
  }

  #wait(): void {
    if (this.#isClosed) return;
    // A 'close' follows each error. The relay is away while the container restarts, so we keep trying.
    const socket = connect({ host, port: this.#publishedPort, noDelay: true }).on('error', () => {});
    const retry = (): void => {
      this.#isUp = false;
      setTimeout(() => this.#wait(), retryMs).unref();
    };
    let isGreeted = false;
    const read = (): void => {
      isGreeted ||= socket.read(greetingBytes) !== null;
      this.#isUp ||= isGreeted;
      const called = isGreeted ? (socket.read(portBytes) as Buffer | null) : null;
      if (called?.length !== portBytes) return;
      socket.off('readable', read).off('close', retry);
      this.#wait();
      this.#join(socket, called.readUInt16BE());
    };
    this.#sockets.add(socket);
    socket.on('close', () => this.#sockets.delete(socket));
    socket.on('readable', read).on('close', retry);
  }

  #join(socket: Socket, port: number): void {
    if (!this.#allowed.has(port)) return void socket.destroy();
    // When either side fails, both are destroyed, which is how the other one learns of it.
    pipeline(socket, connect({ host, port, noDelay: true }), socket, () => {});
  }
}
