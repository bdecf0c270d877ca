import { makesCalls } from '../../action.js';
import type { RuleSet } from '../../rule-set.js';
import type { Attempt } from './attempt.js';
import { commandAttempt } from './command.js';
import { variablesOf, webhookAttempt } from './webhook.js';

/** A rule's webhook or command, ready to be called. */
export interface Target {
  attempt: Attempt;
  on: readonly ('begin' | 'end')[];
  timeoutMs: number;
  retries: number;
}

/** The target of each rule that has one. Throws an InputError if a webhook's environment variable is missing. */
export function targetsOf({ rules, folder }: RuleSet): Map<string, Target> {
  const actions = rules.flatMap(({ name, spec: { action } }) =>
    makesCalls(action) ? [{ rule: name, action }] : [],
  );
  // A command inherits the webhooks' variables, and might print them.
  const secrets = actions
    .flatMap(({ action }) => variablesOf(action))
    .flatMap((name) => process.env[name] || []);
  return new Map(
    actions.map(({ rule, action }) => {
      const isWebhook = action.webhook !== undefined;
      const target: Target = {
        attempt: isWebhook ? webhookAttempt(rule, action) : commandAttempt(action, folder, secrets),
        on: action.on ?? ['begin'],
        timeoutMs: action.timeout ?? (isWebhook ? 10_000 : 60_000),
        // A command that failed may have done half of its work, so it is run again only if the rule says so.
        retries: action.retries ?? (isWebhook ? 5 : 0),
      };
      return [rule, target];
    }),
  );
}
