import { createHook, executionAsyncId } from 'node:async_hooks';
import { inspect, types } from 'node:util';
import { nowMs } from '../../base/clock.js';
import { context, outsideHandlers, type Owner } from './context.js';

export interface WorkEnd {
  threw: boolean;
  waited: boolean;
  timeMs: number;
}

interface Pending {
  /** A promise is not kept, so that one which can never settle is collected. */
  callback: object | undefined;
  /** A timer or a file operation, which may take any time. */
  outlasts: boolean;
  burst: number;
  /** The callback, or the stretch between two awaits, that started it. */
  execution: number;
}

/** An unreferenced timer, such as a keep-alive, is not work that the program waits for. */
const isLive = ({ callback }: Pending): boolean =>
  callback !== undefined && (callback as Partial<NodeJS.Timeout>).hasRef?.() !== false;

/** Resources that end by running a callback once. */
const callbacks = new Set(['Timeout', 'Immediate', 'FSREQCALLBACK']);
const maxTracked = 200_000;

const owners = new Map<number, Work>();
const promiseIds = new WeakMap<object, number>();
const due = new Set<Work>();
let isCheckComing = false;
/** Counts stretches of code that run without waiting for anything. */
let burst = 0;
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

/** Runs when this callback and all the promise reactions it set off are through, and before amqplib writes. */
function checkSoon(work: Work): void {
  due.add(work);
  if (isCheckComing) return;
  isCheckComing = true;
  outsideHandlers(() => queueMicrotask(() => process.nextTick(checkDue)));
}

export function checkDue(): void {
  isCheckComing = false;
  burst++;
  const works = [...due];
  due.clear();
  for (const work of works) work.check();
}

/**
 * What a handler does for one delivery. It is over when the handler has returned, its promise has settled,
 * and, once `followBackgroundWork` is on, so have the promises, timers and file operations that it started.
 */
export class Work implements Owner {
  readonly #onEnd: (end: WorkEnd) => void;
  readonly #startTurn = currentTurn();
  /** By async id. */
  readonly #pending = new Map<number, Pending>();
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

  /** What a handler started before its last wait, such as a timeout that lost a race, doesn't matter once it acks. */
  acked(): void {
    if (this.#phase === 'over') return;
    const resultId = this.#result && promiseIds.get(this.#result);
    for (const [id, pending] of this.#pending) {
      // Libraries leave promises that never settle, as fetch does with an unread body, so only the handler's own count.
      const isFresh =
        pending.execution === executionAsyncId() ||
        (pending.outlasts && pending.burst === burst && isLive(pending));
      if (id !== resultId && !isFresh) this.ended(id, true);
    }
  }

  started(asyncId: number, type: string, resource: object): void {
    const isPromise = type === 'PROMISE';
    if (this.#phase === 'over' || (!isPromise && !callbacks.has(type))) return;
    if (isPromise) promiseIds.set(resource, asyncId);
    this.#pending.set(asyncId, {
      callback: isPromise ? undefined : resource,
      outlasts: !isPromise && type !== 'Immediate',
      burst,
      execution: executionAsyncId(),
    });
    checkSoon(this);
    // Past the bound the work never ends, which errs towards doubt.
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

  /** Whether something is sure to happen yet. A bare promise may be one that nobody will ever settle. */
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
    for (const id of this.#pending.keys()) owners.delete(id);
    this.#pending.clear();
    // The one way to read a promise's state without reacting to it.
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

/** It slows every promise of the process, so it is for runs and not for plain monitoring. */
export function followBackgroundWork(isOn: boolean): void {
  if (isOn) return void hook.enable();
  hook.disable();
  for (const [asyncId, work] of owners) work.ended(asyncId, false);
}

/** At the end of a run, when the whole process has nothing left but promises that lead nowhere. */
export function endIdleWork(): void {
  const open = [...new Set(owners.values())];
  if (!open.some((work) => work.isBusy)) for (const work of open) work.end();
}
