// The experiments of the framework that EventSim follows (Strasser, TU Wien, 2014), with the figures that it published.
// Each of its experiments ran for ten minutes.

/** In the original's terms: failed lifecycles, lost events (which never entered), and the run time. */
export type Measure = 'FL' | 'LE' | 'ART';

/** The original's events per minute. */
export type Load = 100 | 500 | 5000;

/**
 * Our rate for each of the original's loads. Its ten minutes become ten seconds here, and the two higher loads are also
 * scaled down to what two cores can carry.
 */
export const eventsPerSecond: Record<Load, number> = { 100: 100, 500: 150, 5000: 300 };
export const runSeconds = 10;

export interface ExperimentTrial {
  label: string;
  load: Load;
  /** New values for the scenario's first fault, by their path in it, such as `drop.count`. */
  changes: Record<string, unknown>;
  /** The published figures. ART is divided by the time that sending took, so that it can be compared with ours. */
  original: Partial<Record<Measure, number>>;
}

export interface ExperimentSeries {
  name: string;
  scenario: string;
  /** The figure whose trend across the trials is compared with the original's. */
  measure: Measure;
  trials: ExperimentTrial[];
}

function kills(
  name: string,
  scenario: string,
  load: Load,
  lost: number[],
  measure: Measure = 'FL',
): ExperimentSeries {
  const trials = [1, 2, 4].map((times, index) => ({
    label: times === 1 ? 'once' : `${times} times`,
    load,
    changes: { times },
    original: { FL: 0, [measure]: lost[index] },
  }));
  return { name, scenario, measure, trials };
}

function traffic(name: string, to: string, failed: number[]): ExperimentSeries {
  const trials = [60, 30].map((everySeconds, index) => ({
    label: `every ${everySeconds} s`,
    load: 100 as const,
    changes: { 'traffic.to': to, 'traffic.rate': `${60 / everySeconds}/s` },
    original: { FL: failed[index] ?? 0 },
  }));
  return { name, scenario: 'traffic', measure: 'FL', trials };
}

function intercept(name: string, load: Load): ExperimentSeries {
  const trials = [1, 5, 10].map((percent) => ({
    label: `${percent} %`,
    load,
    changes: { 'drop.count': (percent * eventsPerSecond[load] * runSeconds) / 100 },
    original: { FL: (percent * load * 10) / 100 },
  }));
  return { name, scenario: 'intercept', measure: 'FL', trials };
}

export const allSeries: ExperimentSeries[] = [
  {
    name: 'no-fault',
    scenario: 'no-fault',
    measure: 'ART',
    trials: ([100, 500, 5000] as const).map((load) => ({
      label: `${load}/min`,
      load,
      changes: {},
      original: { FL: 0, LE: 0, ART: load === 5000 ? 870 / 600 : 1 },
    })),
  },
  traffic('traffic-slowest', 'DBRec', [36, 264]),
  traffic('traffic-fastest', 'Receiver', [53, 204]),
  intercept('intercept', 100),
  intercept('intercept-busy', 5000),
  kills('kill-source', 'kill-source', 100, [77, 165, 311], 'LE'),
  kills('kill-corr', 'kill-corr', 100, [62, 35, 73]),
  kills('kill-output', 'kill-output', 100, [54, 439, 489]),
  kills('ycurrency-shared', 'kill-ycurrency-shared', 100, [46, 380, 516]),
  kills('ycurrency-isolated', 'kill-ycurrency-isolated', 100, [57, 9, 145]),
  kills('busy-ycurrency-shared', 'kill-ycurrency-shared', 5000, [15_921, 22_503, 32_114]),
  kills('busy-ycurrency-isolated', 'kill-ycurrency-isolated', 5000, [1819, 3792, 5059]),
];

/** In each pair, the failed lifecycles of the first series are compared with those of the second. */
export const pairs = [
  ['ycurrency-shared', 'ycurrency-isolated'],
  ['busy-ycurrency-shared', 'busy-ycurrency-isolated'],
] as const;
