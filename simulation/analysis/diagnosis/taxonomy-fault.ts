import type { FaultClass, Source } from './fault-classes.js';
import type { SymptomName } from './symptoms.js';

/** One entry of the table in taxonomy.ts. */
export interface TaxonomyFault {
  name: string;
  area: string;
  classes: FaultClass;
  sources: Source[];
  /** The kinds of fault with which a scenario can bring it about. Empty if it cannot be injected. */
  injectedBy: string[];
  /** The symptoms for which it is a possible cause. Empty if it cannot be detected. */
  shownBy: SymptomName[];
  /** For the manual: why it cannot be injected, or cannot be detected. */
  whyNot?: string;
}
