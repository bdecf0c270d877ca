/** How to start the parts that the Simulation may not import. */
export interface Launchers {
  /** Arguments to Node that start a Tool, a proxy, and a detector. */
  tool: string[];
  proxy: string[];
  detector: string[];
  /** The URL of the module that preloads the probe. */
  register: string;
}
