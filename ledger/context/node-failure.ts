/** What a fault did to one node of the cluster. */
export interface NodeFailure {
  /** The kind of the fault. */
  fault: string;
  /** Nodes are numbered from 1. */
  node: number;
  /** It completes the words "Node 2 was". */
  how: 'killed' | 'stopped' | 'paused' | 'cut off' | 'short of memory' | 'short of disk space';
  fromMs: number;
  /** When the node was back in service. Null while it is not. */
  toMs: number | null;
  /** The classic queues that were on it. Such a queue is on no other node. */
  classicQueues: string[];
  /** For how long each quorum queue or stream had no leader meanwhile. One that always had a leader is left out. */
  withoutLeaderMs: [queue: string, ms: number][];
}

/** Under an alarm the node goes on working, and only holds publishers back. */
export const isAlarm = ({ how }: Pick<NodeFailure, 'how'>): boolean => how.startsWith('short of');

export const failureInWords = ({ node, how }: NodeFailure): string => `node ${node} was ${how}`;
