import stagings from './stagings/bugs.js';
import { testEach } from './stagings/staging.js';

describe('a bug of the application is diagnosed', () => testEach(stagings));
