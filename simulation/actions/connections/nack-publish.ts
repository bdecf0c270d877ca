import { atStep } from './on-connections.js';

export const nackPublish = atStep(
  'publish',
  { kind: 'nackPublish' },
  'Nacks a publish that asked for a confirm, and keeps it from the broker',
);
