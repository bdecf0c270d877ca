/**
 * The part of a reply text that is the broker's own wording: plain words, numbers, and the names of queues, exchanges
 * and the like. Whatever RabbitMQ repeats of a message or a login comes in quotes, in brackets or after a colon, so
 * the text is cut at the first of those that is not such a name.
 */
const ownWording =
  /^(?:(?:queue|exchange|vhost|arg|consumer tag) '[^']*'|Feature `\w+`|used: \d+ ms|[\w\s.,-])*/;

/** As in "the broker closed its AMQP channel: 406 PRECONDITION_FAILED - unknown delivery tag 10". */
export function closeReason(what: 'AMQP channel' | 'connection', code: number, replyText: string): string {
  const kept = ownWording.exec(replyText)?.[0] ?? '';
  const text = kept.replace(/\s+/g, ' ').replace(/[\s.]+$/, '');
  return `the broker closed its ${what}: ${code} ${text}${kept.length < replyText.length ? ' …' : ''}`;
}

/** RabbitMQ hangs up after two intervals with no traffic, and sends no reply. We allow for timers that are not exact. */
const silentIntervals = 1.9;

/**
 * Returns missed heartbeats as the reason for a hang-up, if the client was silent for long enough. An interval of 0
 * means that heartbeats are off.
 */
export function missedHeartbeats(intervalMs: number, silentMs: number): string | undefined {
  if (intervalMs === 0 || silentMs < silentIntervals * intervalMs) return undefined;
  return `the broker closed its connection: missed heartbeats, with a timeout of ${intervalMs / 1000} s`;
}
