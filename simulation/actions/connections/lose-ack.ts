import { atStep } from './on-connections.js';

export const loseAck = atStep(
  'ack',
  { kind: 'loseAck' },
  'An ack never reaches the broker, and its connection is reset',
);
