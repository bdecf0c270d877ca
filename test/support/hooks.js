import { shareBroker, stopBroker } from './broker.js';
import { takeCommands, transcriptOf } from './transcript.js';

// The tests start thousands of Node processes, and each would spend 60 ms on parsing certificates that no test needs.
delete process.env.NODE_EXTRA_CA_CERTS;

export const mochaGlobalSetup = shareBroker;
export const mochaGlobalTeardown = stopBroker;

export const mochaHooks = {
  afterEach() {
    const [{ err }, commands] = [this.currentTest, takeCommands()];
    if (err) err.stack += transcriptOf(commands);
  },
};
