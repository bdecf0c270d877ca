import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const reorder = defineAction({
  description: 'Holds the message until later ones on its AMQP channel have overtaken it',
  options: {
    ...selectionOptions,
    behind: {
      type: 'integer',
      default: 1,
      min: 1,
      max: 10_000,
      description: 'How many messages overtake it',
    },
    within: { type: 'duration', default: '1s', min: 1, description: 'The longest that it waits for them' },
  },
  plan({ behind, within, ...fields }) {
    const everyNth =
      fields.count === undefined && fields.percent === undefined
        ? (fields.everyNth ?? behind + 1)
        : fields.everyNth;
    return {
      ...onMessages({ ...fields, everyNth }, { kind: 'reorder', behind, delayMs: within }),
      holdsMs: within,
    };
  },
});
