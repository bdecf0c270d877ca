import { descriptor } from '../../schemas/model/generated/descriptor.js';
import type { Classes } from '../../schemas/model/generated/model.js';
import { type ClientOptions, ModelClient } from './client.js';

export type { Descriptor } from '../../schemas/model/descriptor.js';
export { Refusal } from '../../schemas/model/element-class.js';
export * from '../../schemas/model/generated/model.js';
export { type ClientOptions, ModelClient } from './client.js';
export type { News, SubscribeOptions } from './follower.js';

/** A client for the default metamodel. Generated code has its own `connect`. */
export const connect = (options: ClientOptions): Promise<ModelClient<Classes>> =>
  ModelClient.connect(descriptor, options);
