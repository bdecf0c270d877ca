import { AsyncLocalStorage } from 'node:async_hooks';
import type { Observation } from '../../schemas/observation.js';

/**
 * The work that the running code belongs to. It is told of each promise, timer and file operation that the code starts.
 */
export interface WorkOwner {
  started(asyncId: number, type: string, resource: object): void;
}

/** What follows a handler through its promises and callbacks, so that a publish can be tied to its cause. */
export interface HandlerContext {
  /** The deliveries that caused whatever is published from here. */
  parents: readonly Observation[];
  /** True if the program named the parents with `causedBy`. The probe's own inference must not replace them. */
  stated?: boolean;
  owner?: WorkOwner | undefined;
  /** True for the code after a basic.get. Such a context lasts until the next basic.get. */
  isPolled?: boolean;
}

export const context = new AsyncLocalStorage<HandlerContext | undefined>();

/** Runs an action with no handler's context, so that our timers and amqplib's do not count as a handler's work. */
export const outsideHandlers = <Result>(action: () => Result): Result => context.run(undefined, action);

/** Binds a callback to the current context. amqplib would call it in the context in which the connection was opened. */
export function inThisContext<Args extends unknown[]>(
  callback: (...args: Args) => unknown,
): (...args: Args) => unknown {
  const current = context.getStore();
  return current ? (...args) => context.run(current, callback, ...args) : callback;
}

/** A constructor that returns its argument makes a subclass add its private fields to that object. */
class ReturnsArgument {
  constructor(object: object) {
    return object;
  }
}

/**
 * Attaches a delivery's row to one of the program's objects, as a private field. The program cannot see it, just as
 * with a WeakMap, and it costs the garbage collector far less.
 */
class DeliveryMark extends ReturnsArgument {
  #row: Observation | undefined;

  static put(object: object, row: Observation): void {
    (#row in object ? object : new DeliveryMark(object)).#row = row;
  }

  static on(object: object): Observation | undefined {
    return #row in object ? object.#row : undefined;
  }
}

/** Marks the body as well as the message, because the body is what a program passes on when it forwards a message. */
export function rememberDelivery(message: { content: Buffer }, row: Observation): void {
  DeliveryMark.put(message, row);
  DeliveryMark.put(message.content, row);
}

export const deliveryOf = (message: unknown): Observation | undefined =>
  DeliveryMark.on(Object(message) as object);

/**
 * Returns the causes of a publish: those given to `causedBy`, or else the delivery whose body it forwards, or else the
 * delivery whose handler is running.
 */
export function parentsOf(content: Buffer): readonly Observation[] {
  const current = context.getStore();
  const forwarded = current?.stated ? undefined : deliveryOf(content);
  return forwarded ? [forwarded] : (current?.parents ?? []);
}
