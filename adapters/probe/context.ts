import { AsyncLocalStorage } from 'node:async_hooks';
import type { Observation } from '../../schemas/observation.js';

/** Something that the code running now, and all that it starts, belongs to. */
export interface Owner {
  started(asyncId: number, type: string, resource: object): void;
}

export interface Context {
  /** The deliveries that caused whatever is published from here. */
  parents: readonly Observation[];
  /** `causedBy` named them, so nothing inferred may replace them. */
  stated?: boolean;
  owner?: Owner | undefined;
  /** It follows a basic.get, and lasts until the next one. */
  isPolled?: boolean;
}

export const context = new AsyncLocalStorage<Context | undefined>();

/** For our own timers and amqplib's, which are no part of a handler's work. */
export const outsideHandlers = <Result>(action: () => Result): Result => context.run(undefined, action);

/** amqplib calls back in the context in which the connection was opened. */
export function inThisContext<Args extends unknown[]>(
  callback: (...args: Args) => unknown,
): (...args: Args) => unknown {
  const current = context.getStore();
  return current ? (...args) => context.run(current, callback, ...args) : callback;
}

class Itself {
  constructor(object: object) {
    return object;
  }
}

/** A private field on the program's own object. It is as invisible as a WeakMap's entry, and far cheaper to collect. */
class Mark extends Itself {
  #row: Observation | undefined;

  static put(object: object, row: Observation): void {
    (#row in object ? object : new Mark(object)).#row = row;
  }

  static on(object: object): Observation | undefined {
    return #row in object ? object.#row : undefined;
  }
}

/** By message, and by body: that is the part which a program passes on when it forwards one. */
export function rememberDelivery(message: { content: Buffer }, row: Observation): void {
  Mark.put(message, row);
  Mark.put(message.content, row);
}

export const deliveryOf = (message: unknown): Observation | undefined => Mark.on(Object(message) as object);

export function parentsOf(content: Buffer): readonly Observation[] {
  const current = context.getStore();
  const forwarded = current?.stated ? undefined : deliveryOf(content);
  return forwarded ? [forwarded] : (current?.parents ?? []);
}
