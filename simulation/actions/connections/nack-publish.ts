import { atStep } from './on-connections.js';

export const nackPublish = atStep(
  'publish',
  { kind: 'nackPublish' },
  'A publish is nacked and not stored. It needs confirms to be on',
);
