import { shareBroker, stopBroker } from './broker.js';

// The tests start thousands of Node processes, and each would spend 60 ms on parsing certificates that no test needs.
delete process.env.NODE_EXTRA_CA_CERTS;

export const mochaGlobalSetup = shareBroker;
export const mochaGlobalTeardown = stopBroker;
