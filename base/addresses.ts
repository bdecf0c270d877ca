import type { DependencyAddress } from './dependency-url.js';
import type { WatchedTarget } from './targets.js';

export interface Address {
  /** The loopback address is used if this is left out. */
  host?: string | undefined;
  /** Port 0 asks the operating system for any free port. */
  port: number;
}

/** A port on which the proxy listens, and the component that connects there. With no component, several share it. */
export interface Listener extends Address {
  component?: string | undefined;
  /** A run sets this, because it gives each instance of a component a port of its own. */
  instance?: string | undefined;
  /** The name of the dependency that the port leads to. With none, it leads to the broker. */
  dependency?: string | undefined;
  /** On a cluster, the port of this machine that it leads to in place of the broker's own. */
  upstreamPort?: number | undefined;
  /** Set if it leads to one node of the cluster, and not to the load balancer. */
  node?: number | undefined;
}

/** What a run tells its proxy about one of `system.dependencies`. */
export interface DependencyPlan {
  name: string;
  address: DependencyAddress;
  watched: WatchedTarget[];
  /** `lifecycle.key`, and each `column` that the scenario states. The names in these may be recorded. */
  keyFields?: string[];
  /** All events come from the workload, so a value that is not among its keys is never taken for one. */
  areKeysKnown: boolean;
}

/** What a run's proxy is to do. */
export interface ProxyPlan {
  listeners: Listener[];
  dependencies: DependencyPlan[];
  /** The keys of the workload, to look for in the calls to dependencies. */
  keys: string[];
}

/** Parses `5673`, `0.0.0.0:5673` or `[::1]:5673`. Returns undefined for any other form. */
export function parseAddress(text: string): Address | undefined {
  const [, inBrackets, name, port] = /^(?:\[([\da-f:.]+)\]:|([\w.-]+):)?(\d{1,5})$/i.exec(text.trim()) ?? [];
  const host = inBrackets ?? name;
  if (port === undefined || Number(port) > 65_535) return undefined;
  return { host: host === 'localhost' ? undefined : host, port: Number(port) };
}
