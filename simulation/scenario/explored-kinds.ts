/** The kinds of fault that `eventsim explore` knows, by the names with which they are left out or asked for. */
export const exploredKinds = [
  'kill',
  'stop',
  'pause',
  'secondInstance',
  'disconnect',
  'loseAck',
  'loseConfirm',
  'closeChannel',
  'cancelConsumer',
  'block',
  'blackhole',
  'refuse',
  'nack',
  'junk',
  'duplicate',
  'delay',
  'reorder',
  'dependencyDown',
  'dependencySlow',
  'failCall',
  'loseReply',
  'restartBroker',
  'drop',
  'purge',
] as const;

export type ExploredKind = (typeof exploredKinds)[number];
