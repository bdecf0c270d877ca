export const undoTimeoutMs = 60_000;

export interface ProcessSpec {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string | undefined>;
  /** Output is appended to this file. Errors go there too, unless they have their own. */
  log: string;
  errorLog?: string;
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

export type Request =
  | { do: 'spawn'; id: number; spec: ProcessSpec }
  | { do: 'signal'; id: number; name: NodeJS.Signals }
  | { do: 'stop' | 'releaseUndo'; id: number }
  /** `after` is the process whose work it undoes, which must not still be at it. */
  | { do: 'ownUndo'; id: number; spec: ProcessSpec; after: number | undefined }
  | { do: 'ownFolder' | 'releaseFolder'; path: string }
  | { do: 'shutDown' };

export interface Notice {
  id: number;
  exit: Exit;
}
