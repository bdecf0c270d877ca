import { useEffect, useState } from 'preact/hooks';

export interface RequestFailure {
  message: string;
  details: string[];
}

/** The console itself did not answer. */
export class Disconnected extends Error {}

const timeoutMs = 60_000;

/** Relative to the page, without the password that its address may have. */
export const addressOf = (path: string): string => `${location.origin}${location.pathname}api/${path}`;

export async function call<Answer>(path: string, method = 'GET', body?: string): Promise<Answer> {
  const response = await fetch(addressOf(path), {
    method,
    body,
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(() => {
    throw new Disconnected('The console does not answer.');
  });
  const answer = (await response.json()) as Answer & { error: RequestFailure };
  if (!response.ok) throw new Error([answer.error.message, ...answer.error.details].join('\n'));
  return answer;
}

export interface Loaded<Value> {
  /** Undefined until the first answer. It stays through a later error. */
  value?: Value;
  error?: Error;
}

/** Loads whenever `key` changes and, with `everyMs`, again and again. `load` gets the value so far. */
export function useLoaded<Value>(
  key: string,
  load: (before: Value | undefined) => Promise<Value>,
  everyMs?: number,
): Loaded<Value> {
  const [state, setState] = useState<Loaded<Value> & { key?: string }>({});
  useEffect(() => {
    let [isCurrent, timer] = [true, 0];
    let value: Value | undefined;
    async function round(): Promise<void> {
      let error;
      try {
        value = await load(value);
      } catch (thrown) {
        error = thrown as Error;
      }
      if (!isCurrent) return;
      setState({ key, value, error });
      if (everyMs) timer = window.setTimeout(() => void round(), everyMs);
    }
    void round();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key]);
  return state.key === key ? state : {};
}

export const useGet = <Value>(path: string, everyMs?: number): Loaded<Value> =>
  useLoaded(path, () => call<Value>(path), everyMs);
