import { type DetectorEvent, justAfterMs } from '../event.js';
import { defineOperator, type RuleOperator } from './operator.js';

interface State {
  heardAtMs: number;
  last: DetectorEvent[];
}

/**
 * The operator for `window: { silent }`. A situation begins when no event has come for `forMs`, and ends with the
 * next event.
 */
export function silence(forMs: number): RuleOperator {
  return defineOperator<State>({
    isEager: true,
    start: (heardAtMs) => ({ heardAtMs, last: [] }),
    take(group, event, time, context) {
      context.end(group, time, {}, [event]);
      group.state = { heardAtMs: time, last: [event] };
      context.wake(group, time + forMs + justAfterMs);
    },
    woken(group, time, context) {
      const { heardAtMs, last } = group.state;
      if (time <= heardAtMs + forMs) context.wake(group, heardAtMs + forMs + justAfterMs);
      else context.begin(group, { start: heardAtMs, time: heardAtMs + forMs, values: {}, causes: last });
    },
  });
}
