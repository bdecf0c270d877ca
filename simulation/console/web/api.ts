import { useEffect, useState } from 'preact/hooks';

export interface RequestFailure {
  message: string;
  details: string[];
}

/** The console itself did not answer. */
export class Disconnected extends Error {}

/**
 * Gives the URL of an API route. It is built from the origin because `fetch` refuses a URL with a password, which the
 * page's own address may have.
 */
export const addressOf = (path: string): string => `${location.origin}${location.pathname}api/${path}`;

interface Request {
  method?: string;
  /** Text is sent as it is, and anything else as JSON. */
  body?: string | object;
  timeoutMs?: number;
}

export async function call<Answer>(
  path: string,
  { method, body, timeoutMs = 60_000 }: Request = {},
): Promise<Answer> {
  const content =
    typeof body === 'object'
      ? { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } }
      : { body };
  const disconnected = (): never => {
    throw new Disconnected('The console does not answer.');
  };
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(addressOf(path), { method, ...content, signal }).catch(disconnected);
  const answer = (await response.json().catch(disconnected)) as Answer & { error: RequestFailure };
  if (!response.ok) throw new Error([answer.error.message, ...answer.error.details].join('\n'));
  return answer;
}

export interface Loaded<Value> {
  /** Undefined until the first answer. If a later request fails, the last value is kept. */
  value?: Value;
  error?: Error;
}

/**
 * Calls `load` whenever `key` changes, and with `everyMs` also repeats it at that interval. `load` is given the
 * previous value.
 */
export function useLoaded<Value>(
  key: string,
  load: (before: Value | undefined) => Promise<Value>,
  everyMs?: number,
): Loaded<Value> {
  const [state, setState] = useState<Loaded<Value> & { key?: string }>({});
  useEffect(() => {
    let [isCurrent, timer] = [true, 0];
    let value: Value | undefined;
    async function poll(): Promise<void> {
      let error;
      try {
        value = await load(value);
      } catch (thrown) {
        error = thrown as Error;
      }
      if (!isCurrent) return;
      setState({ key, value, error });
      if (everyMs) timer = window.setTimeout(() => void poll(), everyMs);
    }
    void poll();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key]);
  return state.key === key ? state : {};
}

export const useGet = <Value>(path: string, everyMs?: number): Loaded<Value> =>
  useLoaded(path, () => call<Value>(path), everyMs);
