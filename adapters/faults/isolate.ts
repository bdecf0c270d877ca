import type { Fault } from './fault.js';

/** The component gets nothing and sends nothing, on connections that stay open. Healing lets through what waited. */
export const isolate: Fault = {
  onAll: { copies: 1, hold: { ms: Infinity, inLine: true } },
};
