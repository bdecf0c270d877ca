/** A sentence for the comment above the line at `path`, which starts below `system`. */
export interface Note {
  path: string[];
  text: string;
  isGuess?: boolean;
}
/** A scenario's `system` section as a user would type it, with what its lines rest on. */
export interface SystemDraft {
  system: {
    name: string;
    components: Record<string, Record<string, unknown>>;
    dependencies?: Record<string, Record<string, unknown>>;
    [key: string]: unknown;
  };
  notes: Note[];
  /** The variables with the address of a store that can't be led through the proxy. */
  unproxied?: string[];
}
