import type { Formula } from './formula.js';
import type { RuleOperator } from './operators/operator.js';
import type { RuleSpec } from './rules-file.js';

/** What an operator may ask the engine about, beyond its own rule. */
interface RuleScope {
  firstEventMs: () => number;
  isActive: (rule: string, group: string) => boolean;
}

/** A rule that has been checked, with its expressions compiled. `spec` is the rule as its file states it. */
export interface Rule {
  name: string;
  spec: RuleSpec;
  /**
   * What the rule reads: the names of inputs, the names of earlier rules, and `RULE.end` for the ends of a rule's
   * situations.
   */
  from: Set<string>;
  where: Formula | undefined;
  by: [name: string, formula: Formula][];
  /**
   * True if its situations are reported when they begin and when they end, and false if each is reported once,
   * whole.
   */
  isLasting: boolean;
  valueNames: string[];
  formulas: Formula[];
  operator: (scope: RuleScope) => RuleOperator;
}
