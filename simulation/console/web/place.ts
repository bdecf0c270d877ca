// The part of the address after `#` says what is shown, as in `#runs/3f2a?trace=order-7`. So Reload, Back and a copied
// link all lead to the same view.
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';

export interface Place {
  path: string[];
  query: URLSearchParams;
}

type Changes = Record<string, string | undefined>;

function currentPlace(): Place {
  const [, path = '', query] = /^#?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return { path: path.split('/').filter(Boolean), query: new URLSearchParams(query) };
}

export function usePlace(): Place {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return currentPlace();
}

/** The address of the current page, or of `path`, with these changes to its query. Undefined removes a name. */
export function linkWith(changes: Changes, path = currentPlace().path): string {
  const { query } = currentPlace();
  for (const [name, value] of Object.entries(changes))
    if (value === undefined) query.delete(name);
    else query.set(name, value);
  return `#${path.join('/')}${query.size > 0 ? `?${query}` : ''}`;
}

/** Changes the address without adding a step for Back. */
export const amendPlace = (changes: Changes, path?: string[]): void =>
  location.replace(linkWith(changes, path));

/** Names the page in its tab and in the browser's history. The key of an open trace goes first. */
export function useTitle(title: string): void {
  const { query } = usePlace();
  const whole = [query.get('trace') ?? query.get('laterTrace'), title, 'EventSim']
    .filter(Boolean)
    .join(' · ');
  useEffect(() => {
    document.title = whole;
  }, [whole]);
}
