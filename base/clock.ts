import { setTimeout as delay } from 'node:timers/promises';

const { timeOrigin } = performance;

/** Epoch milliseconds with a fraction, which never step backwards. */
export const nowMs = (): number => timeOrigin + performance.now();

/** The time of day, which `skewClock` leaves alone. */
export const wallMs = Date.now.bind(Date);

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(Math.max(0, ms), undefined, { signal });
}

export interface Wait {
  timeoutMs: number;
  everyMs?: number;
  signal?: AbortSignal;
}

/** Whether the condition came to hold in time. It is always tried at least once. */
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
