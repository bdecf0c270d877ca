import type { DependencyProtocol } from '../base/dependency-url.js';

/** The errors with which a fault can answer a call. The first of each protocol is its default. */
export const callErrors = {
  postgres: ['deadlock', 'serialization'],
  mysql: ['deadlock', 'lockTimeout'],
  redis: ['readonly', 'oom', 'loading'],
  /** Any other status from 400 to 599 may be given too. */
  http: ['503'],
  tcp: [],
} as const satisfies Record<DependencyProtocol, readonly string[]>;

export type CallError<Name extends DependencyProtocol> = (typeof callErrors)[Name][number];

export const isCallError = (protocol: DependencyProtocol, error: string): boolean =>
  protocol === 'http' ? /^[45]\d\d$/.test(error) : callErrors[protocol].some((name) => name === error);
