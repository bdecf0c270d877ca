import type { Builder } from '@grafana/grafana-foundation-sdk/cog';
import { BigValueGraphMode } from '@grafana/grafana-foundation-sdk/common';
import {
  type Dashboard,
  DashboardBuilder,
  type Panel,
  QueryVariableBuilder,
  ThresholdsConfigBuilder,
  ThresholdsMode,
  VariableRefresh,
} from '@grafana/grafana-foundation-sdk/dashboard';
import { PanelBuilder as NodeGraph } from '@grafana/grafana-foundation-sdk/nodegraph';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import { PanelBuilder as Stat } from '@grafana/grafana-foundation-sdk/stat';
import { PanelBuilder as TimeSeries } from '@grafana/grafana-foundation-sdk/timeseries';

/** The Prometheus data source. Its uid must match the one in provisioning/datasources/prometheus.yml. */
export const datasource = { type: 'prometheus', uid: 'eventsim-prometheus' };

const query = (refId: string, expr: string): DataqueryBuilder =>
  new DataqueryBuilder().datasource(datasource).refId(refId).expr(expr);

/** A chart over time. `lines` maps each legend to its PromQL query. */
export function chart(title: string, unit: string, lines: Record<string, string>): TimeSeries {
  const panel = new TimeSeries().title(title).datasource(datasource).unit(unit).min(0).span(12).height(8);
  Object.entries(lines).forEach(([legend, expr], index) =>
    panel.withTarget(
      query(String.fromCharCode(65 + index), expr)
        .range()
        .legendFormat(legend),
    ),
  );
  return panel;
}

/** A panel that shows one number. With `isBad`, the number turns red from 1 upwards. */
export function figure(title: string, unit: string, expr: string, isBad = false): Stat {
  const steps = [{ value: null, color: 'green' }, ...(isBad ? [{ value: 1, color: 'red' }] : [])];
  return new Stat()
    .title(title)
    .datasource(datasource)
    .unit(unit)
    .span(6)
    .height(4)
    .graphMode(BigValueGraphMode.None)
    .thresholds(new ThresholdsConfigBuilder().mode(ThresholdsMode.Absolute).steps(steps))
    .withTarget(query('A', expr).instant());
}

/**
 * A graph of nodes and edges. Grafana recognises the two queries by the refIds `nodes` and `edges`, and shows a
 * value only if its field is called `mainstat`.
 */
export function nodeGraph(title: string, nodes: string, edges: string): NodeGraph {
  const table = (refId: string, expr: string): DataqueryBuilder =>
    query(refId, expr).instant().format(PromQueryFormat.Table);
  return new NodeGraph()
    .title(title)
    .datasource(datasource)
    .span(24)
    .height(14)
    .withTarget(table('nodes', nodes))
    .withTarget(table('edges', edges))
    .withTransformation({
      id: 'calculateField',
      options: { mode: 'reduceRow', reduce: { reducer: 'sum' }, alias: 'mainstat', timeSeries: false },
    });
}

const variable = (name: string, series: string): QueryVariableBuilder =>
  new QueryVariableBuilder(name)
    .datasource(datasource)
    .query(`label_values(${series}, ${name})`)
    .refresh(VariableRefresh.OnTimeRangeChanged);

/**
 * A dashboard of these panels. With a `metric`, it has menus to choose a system and a version from that metric's
 * labels.
 */
export function dashboard(
  uid: string,
  title: string,
  metric: string | undefined,
  panels: (Builder<Panel> & { id(id: number): unknown })[],
): DashboardBuilder {
  const own = new DashboardBuilder(title)
    .uid(uid)
    .tags(['eventsim'])
    .refresh('5s')
    .time({ from: 'now-15m', to: 'now' });
  if (metric)
    own
      .withVariable(variable('system', metric))
      .withVariable(variable('version', `${metric}{system="$system"}`));
  panels.forEach((panel, index) => {
    panel.id(index + 1);
    own.withPanel(panel);
  });
  return own;
}

export type { Dashboard };
