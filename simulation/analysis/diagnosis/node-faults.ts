/** The faults that take a node of a cluster out of service. Wherever one is aimed, it can reach every component. */
export const nodeFaults = ['killNode', 'stopNode', 'pauseNode', 'partition', 'rollingRestart'];
