export interface Address {
  /** Left out, loopback. */
  host?: string | undefined;
  /** 0 for any free port. */
  port: number;
}

/** A port of the proxy, and whose it is. One with no component is shared. */
export interface Listener extends Address {
  component?: string | undefined;
  /** Set by a run, which gives each instance a port of its own. */
  instance?: string | undefined;
}

/** `5673`, `0.0.0.0:5673` or `[::1]:5673`. */
export function parseAddress(text: string): Address | undefined {
  const [, inBrackets, name, port] = /^(?:\[([\da-f:.]+)\]:|([\w.-]+):)?(\d{1,5})$/i.exec(text.trim()) ?? [];
  const host = inBrackets ?? name;
  if (port === undefined || Number(port) > 65_535) return undefined;
  return { host: host === 'localhost' ? undefined : host, port: Number(port) };
}
