import type * as Cel from '../../libraries/cel.js';
import type * as Re2 from '../../libraries/re2.js';
import { onDemand } from '../../on-demand.js';

export const cel = onDemand<typeof Cel>('cel');
export const re2 = onDemand<typeof Re2>('re2');
