/** How to start the parts that the Simulation may not import. */
export interface Launchers {
  /** Arguments to Node that start a Tool, and a proxy. */
  tool: string[];
  proxy: string[];
  /** The URL of the module that preloads the probe. */
  register: string;
}
