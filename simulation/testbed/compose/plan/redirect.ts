// A container may be told to reach a service through the host, as with `localhost:5672` or `host.docker.internal:5672`.
// That would lead around the proxy, and perhaps into the user's own stack. So such variables are rewritten.

type Environment = Record<string, string | null>;

export interface Redirection {
  /** The host names and the ports that lead to the service now. */
  hosts: readonly string[];
  ports: readonly number[];
  /** The schemes of the URLs that mean this service if they give no port. */
  scheme: RegExp | undefined;
  to: { host: string; port: number };
}

const literal = (text: string): string => text.replace(/[^\w-]/g, '\\$&');

export function redirected(environment: Environment, { hosts, ports, scheme, to }: Redirection): Environment {
  const anyHost = `(?:${hosts.map(literal).join('|')})`;
  const address = `${to.host}:${to.port}`;
  const withPort = new RegExp(`(?<![\\w.-])${anyHost}:(\\d+)(?![\\w@])`, 'g');
  const withoutPort = new RegExp(`\\b([a-z][\\w+]*)(://(?:[^\\s/]*@)?)${anyHost}(?=[/?\\s,;]|$)`, 'g');
  const inPairs = new RegExp(`\\b((?:host|server)=)${anyHost}([; ]\\s*port=)(\\d+)`, 'gi');
  const isOurs = (port: string | null | undefined): boolean => ports.includes(Number(port));
  const result = { ...environment };
  for (const [name, value] of Object.entries(environment)) {
    if (value === null || result[name] !== value) continue;
    result[name] = value
      .replace(withPort, (whole, port: string) => (isOurs(port) ? address : whole))
      .replace(withoutPort, (whole, own: string, login: string) =>
        scheme?.test(own) ? own + login + address : whole,
      )
      .replace(inPairs, (whole, first: string, second: string, port: string) =>
        isOurs(port) ? `${first}${to.host}${second}${to.port}` : whole,
      );
    const portName = name.replace(/(host(name)?|server|addr(ess)?)$/i, '').toLowerCase() + 'port';
    const partner = Object.keys(environment).find((other) => other.toLowerCase() === portName);
    if (hosts.includes(value) && partner !== undefined && isOurs(environment[partner]))
      Object.assign(result, { [name]: to.host, [partner]: String(to.port) });
  }
  return result;
}
