import type { Sealing } from '../../recording/out/seal.js';
import type { Mask } from './capped-log.js';

export const undoTimeoutMs = 60_000;

export interface ProcessSpec {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string | undefined>;
  /** What it prints is appended to this file. */
  log: string;
  /** If we read all of its standard output, that goes whole to this temporary file, and only its errors go to `log`. */
  output?: string | undefined;
  /** With these, the log is masked and capped. A log without them must be a temporary file. */
  masks?: readonly Mask[];
  /** We are told when it prints this text, even if the text is masked or left out of its log. */
  awaited?: string | undefined;
  /** How long it may take over a SIGTERM. With 0 it gets a SIGKILL at once. */
  graceMs: number;
  /** What it leaves running in its group lives on until it is stopped. */
  keepsGroup?: boolean;
}

export interface Exit {
  code: number | null;
  signal: string | null;
  /** Why it could not be started. */
  error?: string;
}

export type SupervisorRequest =
  | { do: 'spawn'; id: number; spec: ProcessSpec }
  | { do: 'signal'; id: number; name: NodeJS.Signals }
  | { do: 'stop' | 'releaseUndo'; id: number }
  /** `after` is the process whose work it undoes, which must not still be at it. */
  | { do: 'ownUndo'; id: number; spec: ProcessSpec; after: number | undefined }
  | { do: 'ownFolder' | 'releaseFolder'; path: string }
  | { do: 'ownSealing'; sealing: Sealing }
  | { do: 'shutDown' };

export type Notice = { id: number; exit: Exit } | { id: number; hasPrinted: true };
