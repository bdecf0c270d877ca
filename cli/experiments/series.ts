// The original's figures are from Strasser, TU Wien, 2014. Each of its experiments ran for ten minutes.

export type Measure = 'FL' | 'LE' | 'ART';

/** The original's events per minute. */
export type Load = 100 | 500 | 5000;

/** Ten minutes become ten seconds. The two higher loads are also scaled down, to what two cores can carry. */
export const eventsPerSecond: Record<Load, number> = { 100: 100, 500: 150, 5000: 300 };
export const runSeconds = 10;

export interface ExperimentTrial {
  label: string;
  load: Load;
  /** Paths within the scenario's first fault, and what they become. */
  changes: Record<string, unknown>;
  /** ART is over the time that sending took. */
  original: Partial<Record<Measure, number>>;
}

export interface ExperimentSeries {
  name: string;
  scenario: string;
  /** What its trials are compared by. */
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

/** Series whose sums are compared, the first with the second. */
export const pairs = [
  ['ycurrency-shared', 'ycurrency-isolated'],
  ['busy-ycurrency-shared', 'busy-ycurrency-isolated'],
] as const;
