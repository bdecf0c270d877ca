import { stopBroker } from './broker.js';

export const mochaGlobalTeardown = stopBroker;
