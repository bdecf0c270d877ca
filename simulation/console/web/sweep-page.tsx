import type { VNode } from 'preact';
import type { Sweep } from '../../predict/pepa/solution.js';
import { Card } from './parts.js';
import { axis, usePlot } from './plot.js';

const maxLines = 12;

function Lines({
  title,
  sweep,
  of,
}: {
  title: string;
  sweep: Sweep;
  of: (point: Sweep['points'][number]) => Record<string, number>;
}): VNode {
  const values = sweep.points.map(of);
  const highest = (name: string): number => Math.max(...values.map((point) => point[name] ?? 0));
  const all = [...new Set(values.flatMap((point) => Object.keys(point)))];
  const names = all.sort((a, b) => highest(b) - highest(a)).slice(0, maxLines);
  const { frame } = usePlot(
    {
      height: 300,
      scales: { x: { time: false } },
      axes: [{ ...axis, label: sweep.rate }, axis],
      series: [
        { label: sweep.rate },
        ...names.map((label, index) => ({
          label,
          width: 2,
          stroke: `hsl(${(220 + index * 137) % 360} 65% 50%)`,
        })),
      ],
    },
    [sweep.points.map(({ value }) => value), ...names.map((name) => values.map((point) => point[name] ?? 0))],
  );
  return (
    <Card title={all.length > maxLines ? `${title}: the highest ${maxLines} of ${all.length}` : title}>
      <div class="chart" ref={frame} />
    </Card>
  );
}

export function SweepPage({ sweep, model }: { sweep: Sweep; model: string }): VNode {
  return (
    <div class="stack report">
      <h1>{model}</h1>
      <Lines title="Throughput" sweep={sweep} of={({ throughput }) => throughput} />
      {sweep.points[0]?.utilization.map(({ process }, leaf) => (
        <Lines
          title={`Utilization of ${process}`}
          sweep={sweep}
          of={({ utilization }) => utilization[leaf]?.states ?? {}}
        />
      ))}
    </div>
  );
}
