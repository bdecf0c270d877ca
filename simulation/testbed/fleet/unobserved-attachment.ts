import type { Attachment } from './attachment.js';

/** For `adapter: none`. Nothing watches the instance's traffic with the broker, so there is nothing to collect when it ends. */
export const unobserved: Attachment = {
  incarnations: [],
  hasConnected: true,
  obstacle: undefined,
  brokerUrl: undefined,
  variables: {},
  prepare() {},
  finish: () => Promise.resolve({ incarnations: [], disconnected: true }),
  finishDeadChildren: () => Promise.resolve(),
  killStrays: () => Promise.resolve(),
};
