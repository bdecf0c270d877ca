import { groups } from '../../ledger/tracker/kept-lifecycles.js';
import type { MetricValue } from '../../runtime/metrics.js';
import { forgottenIn } from '../model/lifecycles/listing.js';
import type { LiveLedger } from '../model/lifecycles/live-ledger.js';

interface LifecycleMetric {
  kind: 'gauge' | 'counter';
  name: string;
  help: string;
  labels: readonly string[];
  read: (ledger: LiveLedger) => MetricValue[];
}

const classes = ['succeeded', 'failed', 'neverEntered', 'unknown', 'refused'] as const;

const figure = (name: string, help: string, read: (ledger: LiveLedger) => number): LifecycleMetric => ({
  kind: 'gauge',
  name,
  help,
  labels: [],
  read: (ledger) => [[{}, read(ledger)]],
});

const byHop = (name: string, help: string, ofLosses: boolean): LifecycleMetric => ({
  kind: 'gauge',
  name,
  help,
  labels: ['from', 'to', 'cause'],
  read: ({ closed }) =>
    closed.counts.hops.flatMap(({ isLost, count, ...hop }): MetricValue[] =>
      isLost === ofLosses ? [[hop, count]] : [],
    ),
});

/** The metrics of one partition's lifecycles. */
export const lifecycleMetrics: readonly LifecycleMetric[] = [
  {
    kind: 'counter',
    name: 'lifecycles_total',
    help: 'Lifecycles that have been counted.',
    labels: ['class'],
    read: ({ closed: { counts } }) =>
      classes.map((name) => [{ class: name }, counts.standing[name] + counts.withdrawn[name]]),
  },
  {
    kind: 'counter',
    name: 'withdrawn_lifecycles_total',
    help: 'Lifecycles that were counted, and then moved again or were found to belong in another class.',
    labels: ['class'],
    read: ({ closed: { counts } }) => classes.map((name) => [{ class: name }, counts.withdrawn[name]]),
  },
  byHop('lost_lifecycles', 'Lost lifecycles whose count stands.', true),
  byHop(
    'unknown_lifecycles',
    'Unknown lifecycles whose count stands, apart from those at a guessed end.',
    false,
  ),
  figure(
    'standing_losses',
    'Lifecycles that were counted as lost two to seven minutes ago, and have not moved since.',
    (ledger) => ledger.standing('lost'),
  ),
  figure(
    'standing_unknowns',
    'Lifecycles that were counted as unknown two to seven minutes ago, and still are, apart from those at a guessed end.',
    (ledger) => ledger.standing('unknown'),
  ),
  figure(
    'guessed_lifecycles',
    'Unknown lifecycles that got to a component which never publishes, while no end was stated.',
    ({ closed }) => closed.counts.atGuessedEnds,
  ),
  figure('open_lifecycles', 'Lifecycles not yet counted.', ({ openCount }) => openCount),
  {
    kind: 'gauge',
    name: 'forgotten_lifecycles',
    help: 'Lifecycles that were counted, and can no longer be looked up.',
    labels: ['group'],
    read: ({ closed }) => groups.map((group) => [{ group }, forgottenIn(closed, [group])]),
  },
];
