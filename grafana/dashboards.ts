import { AnnotationQueryBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { chart, type Dashboard, dashboard, datasource, figure, nodeGraph } from './panels.js';

const chosen = 'system="$system", version="$version"';
/** Selects one of EventSim's metrics for the system and the version that are chosen in the dashboard. */
const of = (name: string, more = ''): string => `eventsim_${name}{${chosen}${more && `, ${more}`}}`;
const rate = (series: string): string => `rate(${series}[$__rate_interval])`;
const p99 = (buckets: string, by = ''): string =>
  `histogram_quantile(0.99, sum by (le${by && `, ${by}`}) (${rate(buckets)}))`;
/** Adds a label whose value joins the values of the labels in `from`. */
const named = (expr: string, label: string, ...from: string[]): string =>
  `label_join(${expr}, "${label}", " → ", ${from.map((each) => `"${each}"`).join(', ')})`;

const deliveries = rate(of('deliveries_total'));
// Grafana's panel breaks on an edge whose node is missing, so the nodes are derived from the same series as the
// edges.
const nodes = `sum by (id) (${named(deliveries, 'id', 'component')}) or sum by (id) (${named(deliveries, 'id', 'from')})`;
const edges = `sum by (id, source, target) (${named(named(named(deliveries, 'source', 'from'), 'target', 'component'), 'id', 'from', 'component')})`;

const lostIn = (metric: string): string =>
  `round(sum(increase(${of(metric, 'class=~"failed|neverEntered"')}[$__range])))`;

const byHop = (metric: string): Record<string, string> => ({
  '{{from}} → {{to}}: {{cause}}': `sum by (from, to, cause) (${of(metric)})`,
});

const overview = dashboard('eventsim-overview', 'EventSim: overview', 'eventsim_instances', [
  figure('Instances', 'none', `sum(${of('instances')})`).span(8),
  figure('Components down', 'none', `sum(sum by (component) (${of('instances')}) == bool 0)`, true).span(8),
  figure('Succeeded', 'cps', `sum(${rate(of('lifecycles_total', 'class="succeeded"'))})`).span(8),
  figure('Losses that stand, of the last minutes', 'none', `sum(${of('standing_losses')})`, true).span(8),
  figure('Counted as lost in this time', 'none', lostIn('lifecycles_total')).span(8),
  figure('Losses withdrawn in this time', 'none', lostIn('withdrawn_lifecycles_total')).span(8),
  figure('Unknown, of the last minutes', 'none', `sum(${of('standing_unknowns')})`, true).span(8),
  figure(
    'Not counted as succeeded, since no end is stated',
    'none',
    `sum(${of('guessed_lifecycles')})`,
    true,
  ).span(8),
  figure('Events and messages here are of one key in', 'none', `max(${of('sample_one_in')})`).span(8),
  chart('Losses that stand, by hop and cause', 'none', byHop('lost_lifecycles')),
  chart('Unknown, by hop and cause', 'none', byHop('unknown_lifecycles')),
  nodeGraph('Messages per second', named(`(${nodes})`, 'title', 'id'), edges),
  chart('Lifecycles counted', 'cps', { '{{class}}': `sum by (class) (${rate(of('lifecycles_total'))})` }),
  chart('Handling time, p99', 's', { '{{component}}': p99(of('handling_seconds_bucket'), 'component') }),
  chart('Deliveries', 'cps', {
    '{{component}}': `sum by (component) (${rate(of('observations_total', 'kind="received"'))})`,
  }),
  chart('Instances', 'none', { '{{component}}': `sum by (component) (${of('instances')})` }),
]);

const annotation = (name: string, colour: string, expr: string, title: string): AnnotationQueryBuilder =>
  new AnnotationQueryBuilder()
    .name(name)
    .datasource(datasource)
    .enable(true)
    .iconColor(colour)
    .expr(expr)
    .step('5s')
    .titleFormat(title);

const starts = of('simulation_fault_starts_total');

const experiment = dashboard(
  'eventsim-experiment',
  'EventSim: experiment',
  'eventsim_simulation_lifecycles',
  [
    figure('Succeeded', 'none', `sum(${of('simulation_lifecycles', 'state="succeeded"')})`),
    figure('Lost', 'none', `sum(${of('simulation_lifecycles', 'state="lost"')})`, true),
    figure('Unknown', 'none', `sum(${of('simulation_lifecycles', 'state="unknown"')})`, true),
    figure('Constraints violated', 'none', `sum(${of('simulation_constraints_violated')})`, true),
    chart('Throughput', 'cps', {
      succeeded: `clamp_min(sum(deriv(${of('simulation_lifecycles', 'state="succeeded"')}[$__rate_interval])), 0)`,
    }),
    chart('Latency end to end', 's', {
      '{{statistic}}': of('simulation_latency_seconds', 'statistic=~"p50|p99"'),
    }),
    chart('Lost so far', 'none', { '{{from}} → {{to}}: {{cause}}': of('simulation_lost_lifecycles') }),
    chart('Fault hits', 'cps', { '{{kind}} {{target}}': rate(of('simulation_fault_hits_total')) }),
    chart('Messages waiting', 'none', { '{{component}}': of('simulation_queue_messages') }),
  ],
)
  // A kill starts and ends between two scrapes, so it is never seen as active. A rise in the count of starts marks
  // it.
  .annotation(
    annotation(
      'Faults',
      'orange',
      `${of('simulation_faults_active')} > 0 or (${starts} - ${starts} offset 5s) > 0 or (${starts} > 0 unless ${starts} offset 5s)`,
      '{{kind}} {{target}}',
    ),
  )
  .annotation(
    annotation(
      'Violations',
      'red',
      `${of('simulation_constraints_violated')} > 0`,
      'A constraint is violated',
    ),
  );

/** Narrows a standard process metric to EventSim's own processes, which are known by metrics that only they have. */
const ours =
  'and on (job, instance) {__name__=~"eventsim_(broker_connected|simulation_runs_total|proxy_broker_connected)"}';

const health = dashboard('eventsim-health', 'EventSim: its own health', undefined, [
  figure('Tools with no broker', 'none', 'sum(1 - eventsim_broker_connected)', true),
  figure('Missing observations', 'none', 'sum(eventsim_missing_observations)', true),
  figure('Dropped by adapters', 'none', 'sum(eventsim_dropped_observations_total)', true),
  figure('Dead letters', 'none', 'sum(eventsim_dead_letters_total)', true),
  figure('Partitions with no active Tool', 'none', 'sum(1 - max by (partition) (eventsim_active))', true),
  figure('Take-overs in this time', 'none', 'round(sum(increase(eventsim_takeovers_total[$__range])))'),
  figure('Components never heard from', 'none', 'sum(eventsim_unheard_components) or vector(0)', true),
  figure('Consumers that do not report', 'none', 'sum(eventsim_unreported_consumers) or vector(0)', true),
  chart('Intake lag', 's', {
    'p99 of the batches taken': p99('eventsim_intake_lag_seconds_bucket'),
    'oldest message waiting': 'max(eventsim_behind_seconds)',
  }),
  chart('Observations', 'cps', { '{{system}}': `sum by (system) (${rate('eventsim_observations_total')})` }),
  chart('Open lifecycles', 'none', { '{{system}}': 'sum by (system) (eventsim_open_lifecycles)' }),
  chart('Dead letters', 'cps', { '{{reason}}': `sum by (reason) (${rate('eventsim_dead_letters_total')})` }),
  chart('Memory', 'bytes', { '{{job}}': `process_resident_memory_bytes ${ours}` }),
  chart('CPU', 'percentunit', { '{{job}}': `${rate('process_cpu_seconds_total')} ${ours}` }),
]);

/**
 * The Grafana dashboards, built from the panels in panels.ts. `npm run generate` writes each to
 * grafana/dashboards/NAME.json, which is what Grafana loads. To add a chart, add a line such as this to a
 * dashboard's list, and generate again:
 *
 *     chart('Instances', 'none', { '{{component}}': `sum by (component) (${of('instances')})` })
 */
export const dashboards: Record<string, Dashboard> = {
  overview: overview.build(),
  experiment: experiment.build(),
  health: health.build(),
};
