import { atStep } from './on-connections.js';

export const loseAck = atStep(
  'ack',
  { kind: 'loseAck' },
  'Loses an ack on its way to the broker, and resets the connection',
);
