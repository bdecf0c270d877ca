import { stagingsOnMessages } from './stagings/messages.js';
import { testEach } from './stagings/staging.js';

describe('a fault that the proxy puts on messages has its effect, ends, and is diagnosed', () =>
  testEach(stagingsOnMessages('proxy')));
