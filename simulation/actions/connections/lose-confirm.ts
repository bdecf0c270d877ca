import { atStep } from './on-connections.js';

export const loseConfirm = atStep(
  'confirm',
  { kind: 'loseConfirm' },
  'Loses the confirm of a message that the broker has stored, and resets the connection',
);
