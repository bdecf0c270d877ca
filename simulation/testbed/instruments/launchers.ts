/** How to start the programs of `adapters/` and `tool/`. The Simulation may not import those folders, so `cli/` supplies this. */
export interface Launchers {
  /** Arguments to Node that start a Tool, a proxy, and a detector. */
  tool: string[];
  proxy: string[];
  detector: string[];
  /** The URL of the module that preloads the probe. */
  register: string;
}
