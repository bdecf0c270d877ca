import { atStep } from './on-connections.js';

export const loseConfirm = atStep(
  'confirm',
  { kind: 'loseConfirm' },
  'The broker stores a message; the confirm is lost, and its connection is reset',
);
