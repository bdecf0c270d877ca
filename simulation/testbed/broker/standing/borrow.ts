import { InputError, messageOf } from '../../../../base/errors.js';
import type { Definitions } from '../../../scenario/definitions.js';
import type { Broker } from '../broker.js';
import type { ControlClient } from './control-client.js';

/**
 * Borrows the broker of `eventsim broker`, for runs that may do with it all that they could with their own. If someone else
 * would be harmed by that, it returns the reason instead.
 */
export async function borrow(
  control: ControlClient,
  policies: Definitions['policies'],
  say: (line: string) => void,
): Promise<Broker | string> {
  const request = { do: 'borrow', patterns: policies.map(({ pattern }) => pattern) } as const;
  const first = await control.ask(request);
  if (first.obstacle !== undefined) return first.obstacle;
  let [isMonitored, hasWarned] = [false, false];
  return {
    description: `eventsim broker at ${new URL(control.url).host}`,
    lockUrl: control.url,
    plugins: [],
    gone: control.gone,
    async addressForRun() {
      const reply = await control.ask(request);
      if (reply.obstacle !== undefined)
        throw new InputError(
          `The broker can't be used for another run, because ${reply.obstacle}. Start this command again.`,
        );
      isMonitored = reply.isMonitored ?? false;
      return control.url;
    },
    async setPolicies(own) {
      await control.ask({ do: 'setPolicies', policies: own });
    },
    definitions: async () => (await control.ask({ do: 'definitions' })).definitions,
    async takeDown(how) {
      if (isMonitored && !hasWarned)
        say('Restarting the broker also cuts off the Tool, or whatever else monitors it');
      hasWarned ||= isMonitored;
      await control.ask({ do: 'takeDown', how });
      return async () => {
        await control.ask({ do: 'bringBack' });
      };
    },
    endRun: () =>
      control.ask({ do: 'clear' }).then(
        ({ obstacle }) => obstacle && `The run was not alone on the broker: ${obstacle}.`,
        (error: unknown) => `The run may not have been alone on the broker: ${messageOf(error)}`,
      ),
    stop: () => control.close(),
  };
}
