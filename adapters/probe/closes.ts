import { nowMs } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { closeReason, missedHeartbeats } from '../core/close-reasons.js';
import type { RawChannel } from './amqplib-internals.js';
import { outsideHandlers } from './context.js';
import type { Tap } from './tap.js';

interface RawConnection {
  /** In seconds. */
  heartbeat: number;
  emit: RawChannel['emit'];
}

/** amqplib passes on the broker's reply only inside the message of its error. */
const brokersReply = /^(Channel closed by server|Connection closed): (\d+) \([^)]*\) with message "(.*)"$/s;

function reasonIn(error: unknown): string | undefined {
  const [, lead, code, text = ''] = brokersReply.exec(messageOf(error)) ?? [];
  if (lead === undefined) return undefined;
  return closeReason(lead === 'Connection closed' ? 'connection' : 'AMQP channel', Number(code), text);
}

function noteBreak(tap: Tap, detail = ''): void {
  tap.safely(() => tap.reporter.note(tap.component, { kind: 'severed', detail }));
}

/** Records each time that an AMQP channel or its connection fails, with the broker's reason if it gave one. */
export function watchCloses(tap: Tap): void {
  const { channel } = tap;
  const { emit, sendOrEnqueue } = channel;
  let wasOnlyAsking = false;
  channel.sendOrEnqueue = (method, fields, reply) =>
    sendOrEnqueue.call(channel, method, fields, (error, frame) => {
      // A passive declare asks whether something exists, and the broker says no by closing the AMQP channel.
      if (error && fields.passive) wasOnlyAsking = !tap.hasTraffic && channel.consumers.size === 0;
      return reply(error, frame);
    });
  channel.emit = (event, ...args) => {
    if (event === 'error' && !wasOnlyAsking) noteBreak(tap, reasonIn(args[0]));
    return emit.call(channel, event, ...args);
  };
  outsideHandlers(() => watchConnection(channel.connection as unknown as RawConnection, tap));
}

const watched = new WeakSet<object>();

/** A connection's failure is recorded once, for the component of its first observed AMQP channel. */
function watchConnection(connection: RawConnection, tap: Tap): void {
  if (watched.has(connection)) return;
  watched.add(connection);
  const { emit } = connection;
  const intervalMs = connection.heartbeat * 1000;
  const stalls = intervalMs > 0 ? new EventLoopStalls(intervalMs / 2) : undefined;
  let isOver = false;
  connection.emit = (event, ...args) => {
    if ((event === 'error' || event === 'close') && !isOver) {
      isOver = true;
      const [error] = args;
      const stallMs = stalls?.stop() ?? 0;
      if (error) noteBreak(tap, reasonIn(error) ?? missedHeartbeats(intervalMs, stallMs));
    }
    return emit.call(connection, event, ...args);
  };
}

/** Measures how long the event loop stood still, during which amqplib can send no heartbeat. */
class EventLoopStalls {
  readonly #timer: NodeJS.Timeout;
  #tickedAtMs = nowMs();
  #lastGapMs = 0;

  constructor(everyMs: number) {
    this.#timer = setInterval(() => {
      this.#lastGapMs = nowMs() - this.#tickedAtMs;
      this.#tickedAtMs = nowMs();
    }, everyMs).unref();
  }

  /** Returns the length of the stall that has just ended, whether or not our timer has fired since. */
  stop(): number {
    clearInterval(this.#timer);
    return Math.max(this.#lastGapMs, nowMs() - this.#tickedAtMs);
  }
}
