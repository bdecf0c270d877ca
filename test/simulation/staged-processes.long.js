import stagings from './stagings/processes.js';
import { testEach } from './stagings/staging.js';

describe('a fault on processes or traffic has its effect, ends, and is diagnosed', () => testEach(stagings));
