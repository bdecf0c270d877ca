import { type Event, instant } from '../event.js';
import { erase, type Operator } from './operator.js';

interface State {
  heardAtMs: number;
  last: Event[];
}

/** It begins when no event has come for that long, and ends with the next. */
export function silence(forMs: number): Operator {
  return erase<State>({
    isEager: true,
    start: (heardAtMs) => ({ heardAtMs, last: [] }),
    take(group, event, time, stage) {
      stage.end(group, time, {}, [event]);
      group.state = { heardAtMs: time, last: [event] };
      stage.wake(group, time + forMs + instant);
    },
    woken(group, time, stage) {
      const { heardAtMs, last } = group.state;
      if (time <= heardAtMs + forMs) stage.wake(group, heardAtMs + forMs + instant);
      else stage.begin(group, { start: heardAtMs, time: heardAtMs + forMs, values: {}, causes: last });
    },
  });
}
