import type { Registry } from 'prom-client';
import { deriveMetric, newRegistry, type MetricValue } from '../../../runtime/metrics.js';
import type { Detector } from '../detector.js';
import type { CallQueue } from './calls/call-queue.js';

/**
 * The detector's Prometheus metrics. `detector` is a function because a reload replaces the detector, and `begun`
 * has the number of situations that each rule has begun.
 */
export function detectorMetrics(
  detector: () => Detector,
  begun: ReadonlyMap<string, number>,
  calls: CallQueue,
): Registry {
  const registry = newRegistry();
  const derive = (
    kind: 'gauge' | 'counter',
    name: string,
    help: string,
    labels: string[],
    read: (own: Detector) => MetricValue[],
  ): void =>
    deriveMetric(registry, kind, `eventsim_detector_${name}`, help, ['rules', ...labels], () =>
      read(detector()).map(([own, value]) => [{ rules: detector().set.name, ...own }, value]),
    );

  derive('counter', 'events_total', 'Events that were read.', [], ({ counts }) => [[{}, counts.events]]);
  derive(
    'counter',
    'unused_total',
    'Lines that were malformed, and events that were late.',
    ['reason'],
    ({ counts }) => (['malformed', 'late'] as const).map((reason) => [{ reason }, counts[reason]]),
  );
  derive('counter', 'situations_total', 'Situations that have begun.', ['situation'], ({ set }) =>
    set.rules.map(({ name }) => [{ situation: name }, begun.get(name) ?? 0]),
  );
  derive(
    'gauge',
    'situations_active',
    'Situations that have begun and not ended.',
    ['situation'],
    ({ engine }) =>
      engine.rules.map(({ rule, state }) => [{ situation: rule.name }, state.active.byName.size]),
  );
  derive('gauge', 'keys', 'Keys that a rule has state for.', ['situation'], ({ engine }) =>
    engine.rules.map(({ rule, state }) => [{ situation: rule.name }, state.groups.byName.size]),
  );
  derive(
    'counter',
    'limit_reached_total',
    'Times that a rule reached one of its limits.',
    ['situation', 'limit'],
    ({ overflows }) =>
      [...overflows].map(([what, count]) => [
        { situation: what.replace(/ .*/, ''), limit: what.replace(/.* /, '') },
        count,
      ]),
  );
  derive(
    'counter',
    'unevaluable_total',
    'Times that an expression could not be evaluated.',
    ['situation'],
    ({ set }) =>
      set.rules.flatMap(({ name, formulas }) =>
        formulas.map(({ failures }): MetricValue => [{ situation: name }, failures]),
      ),
  );
  derive(
    'counter',
    'calls_total',
    "Calls of a rule's webhook or command that are over.",
    ['situation', 'result'],
    () =>
      [...calls.targets.keys()].flatMap((situation) =>
        ['succeeded', 'failed', 'dropped'].map((result): MetricValue => [
          { situation, result },
          calls.counts.get(`${situation} ${result}`) ?? 0,
        ]),
      ),
  );
  derive('gauge', 'calls_pending', 'Calls that are waiting or being made.', ['situation'], () =>
    [...calls.targets.keys()].map((situation) => [{ situation }, calls.pendingOf(situation)]),
  );
  return registry;
}
