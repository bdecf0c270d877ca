import stagings from './stagings/broker.js';
import { testEach } from './stagings/staging.js';

describe('a fault on the broker or a connection has its effect, ends, and is diagnosed', () =>
  testEach(stagings));
