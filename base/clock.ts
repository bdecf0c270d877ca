import { setTimeout as delay } from 'node:timers/promises';

const { timeOrigin } = performance;

/** The milliseconds since 1970, with a fraction. Unlike `Date.now()`, it never jumps when the system clock is set. */
export const nowMs = (): number => timeOrigin + performance.now();

/** The real `Date.now`, kept at start-up because the `skewClock` fault replaces the global one. */
export const wallMs = Date.now.bind(Date);

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(Math.max(0, ms), undefined, { signal });
}

export interface Wait {
  timeoutMs: number;
  everyMs?: number;
  signal?: AbortSignal;
}

/** Polls until the condition holds, and returns false if the timeout comes first. It always tries at least once. */
export async function until(
  condition: () => boolean | Promise<boolean>,
  { timeoutMs, everyMs = 25, signal }: Wait,
): Promise<boolean> {
  const deadlineMs = nowMs() + timeoutMs;
  while (!(await condition())) {
    if (nowMs() >= deadlineMs) return false;
    await sleep(everyMs, signal);
  }
  return true;
}

/**
 * Rejects if `work` takes more than `ms`, with a message that starts with `what`. The work itself is not cancelled.
 */
export async function withTimeout<Value>(work: Promise<Value>, ms: number, what: string): Promise<Value> {
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`${what} took more than ${ms / 1000} s`)), ms);
  });
  try {
    return await Promise.race([work, expiry]);
  } finally {
    clearTimeout(timer);
  }
}
