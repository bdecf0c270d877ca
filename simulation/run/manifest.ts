import type { Answer, LifecycleRules, QueueState } from '../../ledger/survey.js';

export interface Death {
  instance: string;
  components: string[];
  incarnations: string[];
  atMs: number;
  how: string;
  /** The kill that caused it. */
  fault: string | null;
  /** Whether its connections closed. If not, the program outlived its process group. */
  disconnected: boolean;
  /** Until its successor was ready. */
  recoveryMs: number | null;
}

export interface FaultRecord {
  id: string;
  kind: string;
  label: string;
  components: Record<string, string | undefined>;
  planned: number | null;
  reproducible: boolean;
  /** False if the run was over before its time came. */
  started: boolean;
  refusals: string[];
}

/** A scene, in the form that JSON can hold. */
export interface RecordedScene {
  answers: [incarnation: string, Answer][];
  started: [incarnation: string, components: string[]][];
  queues: [name: string, QueueState][];
  knowsBindings: boolean;
  stored: string[] | null;
  cutoffMs: number | null;
}

/** All that judging needs beside the observations. */
export interface Manifest {
  format: 1;
  name: string;
  seed: number;
  rules: LifecycleRules;
  expect: string[];
  faults: FaultRecord[];
  deaths: Death[];
  scene: RecordedScene;
  runTimeMs: number;
  /** What went wrong with the run itself. Any of these rules out a pass. */
  problems: string[];
}
