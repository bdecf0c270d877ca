import type { Scope } from '../../schemas/routing.js';

/**
 * The runs of a system add up in a gauge, but each has its own counters. A sum would fall when a run is forgotten,
 * and Prometheus would take that for a restart, and count the other runs' losses again.
 */
export function scopeLabels(
  kind: 'gauge' | 'counter',
  { system, systemVersion, run }: Scope,
): Record<string, string> {
  return { system, version: systemVersion, ...(kind === 'counter' && run !== '' ? { run } : {}) };
}
