import type * as Containers from '../../../../base/libraries/containers.js';
import { onDemand } from '../../../../base/on-demand.js';

export const containerLibrary = onDemand<typeof Containers>('containers');
