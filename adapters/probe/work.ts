import { createHook, executionAsyncId } from 'node:async_hooks';
import { inspect, types } from 'node:util';
import { nowMs } from '../../base/clock.js';
import { context, outsideHandlers, type WorkOwner } from './context.js';

/** `waited` is true if the work outlasted the turn of the event loop in which it began. */
export interface WorkEnd {
  threw: boolean;
  waited: boolean;
  timeMs: number;
}

interface PendingResource {
  /** Undefined for a promise. We keep no reference to it, so that one which can never settle is garbage-collected. */
  callback: object | undefined;
  /** True for a timer or a file operation, and false for a promise or a setImmediate. */
  mayTakeLong: boolean;
  /** The value of `burst` when it was started. */
  burst: number;
  /** The async id of the callback, or of the code between two awaits, that started it. */
  execution: number;
}

/** An unreferenced timer, such as a keep-alive, is not work that the program waits for. */
const isLive = ({ callback }: PendingResource): boolean =>
  callback !== undefined && (callback as Partial<NodeJS.Timeout>).hasRef?.() !== false;

/** The types of async resource that end by running a callback once. */
const callbacks = new Set(['Timeout', 'Immediate', 'FSREQCALLBACK']);
const maxTracked = 200_000;

/** The work that each pending resource belongs to, by async id. */
const owners = new Map<number, Work>();
const nothingPending = new Map<number, PendingResource>();
const promiseIds = new WeakMap<object, number>();
let due: Work[] = [];
const settled = Promise.resolve();
let isCheckComing = false;
/** Counts bursts. A burst is a stretch of code, with its promise reactions, that runs without waiting for anything. */
let burst = 0;
/** Counts turns of the event loop, but only those in which some work has started. */
let turn = 0;
let turnIsEnding = false;

function currentTurn(): number {
  if (!turnIsEnding) {
    turnIsEnding = true;
    setImmediate(() => {
      turn++;
      turnIsEnding = false;
    });
  }
  return turn;
}

/** Checks whether the work is over once this callback and its promise reactions have run, and before amqplib writes. */
function checkSoon(work: Work): void {
  if (!work.isDue) due.push(work);
  work.isDue = true;
  if (isCheckComing) return;
  isCheckComing = true;
  outsideHandlers(() => void settled.then(() => process.nextTick(checkDueWork)));
}

export function checkDueWork(): void {
  isCheckComing = false;
  burst++;
  const works = due;
  due = [];
  for (const work of works) {
    work.isDue = false;
    work.check();
  }
}

/**
 * What a handler does for one delivery. It is over when the handler has returned, its promise has settled,
 * and, once `followBackgroundWork` is on, so have the promises, timers and file operations that it started.
 */
export class Work implements WorkOwner {
  /** Whether it is among those that will be checked next. */
  isDue = false;
  readonly #onEnd: (end: WorkEnd) => void;
  readonly #startTurn = currentTurn();
  /** By async id. Most work has none, and shares one empty map. */
  #pending = nothingPending;
  #phase: 'running' | 'awaited' | 'returned' | 'over' = 'running';
  #result: Promise<unknown> | undefined;
  #threw = false;
  #waited = false;
  #activeAtMs = 0;

  constructor(onEnd: (end: WorkEnd) => void) {
    this.#onEnd = onEnd;
  }

  /** `handler` is the program's own function, which `call` ends up calling. */
  run(handler: unknown, call: () => unknown): unknown {
    let result: unknown;
    try {
      result = call();
    } catch (error) {
      this.#returned(true);
      throw error;
    }
    if (!types.isPromise(result) || !types.isAsyncFunction(handler)) {
      // The program may hold this promise too, and a reaction of ours would change whether it counts as handled.
      if (types.isPromise(result)) this.#result = result;
      this.#returned(false);
      return result;
    }
    this.#phase = 'awaited';
    const fail = (error: unknown): never => {
      this.#returned(true);
      this.check();
      throw error;
    };
    return outsideHandlers(() => result.then(() => this.#returned(false), fail));
  }

  /**
   * Called on the ack. From then on, the work no longer waits for what the handler started before its last wait, such
   * as a timeout that lost a race.
   */
  acked(): void {
    if (this.#pending.size === 0) return;
    const resultId = this.#result && promiseIds.get(this.#result);
    for (const [id, pending] of this.#pending) {
      // Libraries leave promises that never settle, as fetch does with an unread body, so only the handler's own count.
      const isFresh =
        pending.execution === executionAsyncId() ||
        (pending.mayTakeLong && pending.burst === burst && isLive(pending));
      if (id !== resultId && !isFresh) this.ended(id, true);
    }
  }

  started(asyncId: number, type: string, resource: object): void {
    const isPromise = type === 'PROMISE';
    if (this.#phase === 'over' || (!isPromise && !callbacks.has(type))) return;
    if (isPromise) promiseIds.set(resource, asyncId);
    if (this.#pending === nothingPending) this.#pending = new Map();
    this.#pending.set(asyncId, {
      callback: isPromise ? undefined : resource,
      mayTakeLong: !isPromise && type !== 'Immediate',
      burst,
      execution: executionAsyncId(),
    });
    checkSoon(this);
    // Past the bound, the work never ends. Its event is then in doubt, which is safer than counting it as handled.
    if (owners.size < maxTracked) owners.set(asyncId, this);
  }

  ended(asyncId: number, ran: boolean): void {
    owners.delete(asyncId);
    this.#pending.delete(asyncId);
    if (ran) this.#touch();
    if (this.#pending.size === 0) checkSoon(this);
  }

  isCallback(asyncId: number): boolean {
    return this.#pending.get(asyncId)?.callback !== undefined;
  }

  /** Whether more of this work is sure to run. A promise alone does not count, since it may never be settled. */
  get isBusy(): boolean {
    const resultId = this.#result && promiseIds.get(this.#result);
    return (
      this.#phase !== 'returned' ||
      this.#pending.has(resultId ?? -1) ||
      [...this.#pending.values()].some(isLive)
    );
  }

  check(): void {
    if (this.#phase === 'returned' && (this.#pending.size === 0 || this.#threw)) this.end();
  }

  end(): void {
    if (this.#phase === 'over') return;
    this.#phase = 'over';
    if (this.#pending.size > 0) for (const id of this.#pending.keys()) owners.delete(id);
    this.#pending = nothingPending;
    // `inspect` is the only way to read a promise's state without adding a reaction to it.
    const wasRejected =
      this.#result && /^\w* ?(\[\w+\] )?\{\s+<rejected>/.test(inspect(this.#result, { depth: 0 }));
    this.#onEnd({
      threw: this.#threw || wasRejected === true,
      waited: this.#waited,
      timeMs: this.#activeAtMs,
    });
  }

  #returned(threw: boolean): void {
    this.#phase = 'returned';
    this.#threw = threw;
    this.#touch();
    checkSoon(this);
  }

  #touch(): void {
    this.#activeAtMs = nowMs();
    this.#waited ||= turn > this.#startTurn;
  }
}

const hook = createHook({
  init: (asyncId, type, _trigger, resource) => context.getStore()?.owner?.started(asyncId, type, resource),
  promiseResolve: (asyncId) => owners.get(asyncId)?.ended(asyncId, true),
  after(asyncId) {
    const work = owners.get(asyncId);
    if (work?.isCallback(asyncId)) work.ended(asyncId, true);
  },
  destroy: (asyncId) => owners.get(asyncId)?.ended(asyncId, false),
});

/** Switches the async hooks on or off. They slow every promise in the process, so plain monitoring leaves them off. */
export function followBackgroundWork(isOn: boolean): void {
  if (isOn) return void hook.enable();
  hook.disable();
  for (const [asyncId, work] of owners) work.ended(asyncId, false);
}

/** At the end of a run, ends all open work, provided that none of it waits for anything but unsettled promises. */
export function endIdleWork(): void {
  const open = [...new Set(owners.values())];
  if (!open.some((work) => work.isBusy)) for (const work of open) work.end();
}
