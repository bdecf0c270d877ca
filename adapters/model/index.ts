import { descriptor } from '../../schemas/model/generated/descriptor.js';
import type { Classes } from '../../schemas/model/generated/model.js';
import { type ClientOptions, ModelClient } from './client.js';

export type { Descriptor } from '../../schemas/model/descriptor.js';
export { Refusal } from '../../schemas/model/element-class.js';
export * from '../../schemas/model/generated/model.js';
export { type ClientOptions, ModelClient } from './client.js';
export type { News, SubscribeOptions } from './follower.js';

/**
 * Connects a client for the default metamodel. The code that `eventsim codegen` generates has its own `connect`.
 *
 * @param options The broker to connect to, and the system whose elements the client changes and follows.
 * @returns The client, once it is connected. Call its `close` when you are done.
 */
export const connect = (options: ClientOptions): Promise<ModelClient<Classes>> =>
  ModelClient.connect(descriptor, options);
