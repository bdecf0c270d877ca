import { InputError } from '../../../base/errors.js';

/**
 * A component failed to start through a race in RabbitMQ. If one client creates a durable queue just as another declares
 * it, the broker may tell the second that the queue's home node is down. A run makes that likelier than it is in
 * production, since it starts all components at once, and often on an empty vhost.
 */
export class DeclareRaceError extends InputError {}

/** The error of a failed start has the broker's reply if the proxy saw it, or if the program logged it. */
export const asDeclareRace = (error: unknown): unknown =>
  error instanceof InputError && error.message.includes('NOT_FOUND - home node')
    ? new DeclareRaceError(error.message)
    : error;
