import { type OutboundMessage, outboundMessage } from '../../../rabbitmq/client/outbox.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { newSituation } from '../../../schemas/model/generated/model.js';
import { jsonOf } from '../../../schemas/model/values.js';
import { exchanges, routingKey, type Scope } from '../../../schemas/routing.js';
import type { DetectedSituation } from '../event.js';

/**
 * The messages that announce a situation. One is JSON, for any consumer. If the rule set names a system (`scope`),
 * mutations also add the situation to that system's model when it begins, and remove it when it ends.
 */
export function situationMessages(
  situation: DetectedSituation,
  set: string,
  scope: Scope | undefined,
): OutboundMessage[] {
  const { situation: name, phase, start, key, values, action = null } = situation;
  const json = {
    exchange: exchanges.situations,
    routingKey: `${set}.${name}.${phase}`,
    type: 'eventsim.Situation.v1',
    contentType: 'application/json',
    body: Buffer.from(jsonOf({ ...situation, ...scope })),
  };
  if (!scope) return [json];
  const id = `situation/${situation.id}`;
  const payload = defaultMetamodel
    .classNamed('Situation')
    .encode(newSituation({ id, name, since: Math.round(start), key, values, action }));
  const steps = [
    ...(phase === 'end' ? [] : [{ op: 'add', version: 1 } as const]),
    ...(phase === 'begin' ? [] : [{ op: 'remove', version: 2 } as const]),
  ];
  const common = {
    ...scope,
    metamodel: defaultMetamodel.label,
    fingerprint: '',
    class: 'Situation',
    id,
    payload,
  };
  return [
    json,
    ...steps.map((step) =>
      outboundMessage(exchanges.mutations, routingKey(scope, 'elements'), 'Mutation', { ...common, ...step }),
    ),
  ];
}

export const lateEventMessage = (set: string, input: string, text: string): OutboundMessage => ({
  exchange: exchanges.situations,
  routingKey: `${set}.${input}.late`,
  type: 'eventsim.LateEvent.v1',
  contentType: 'text/plain',
  body: Buffer.from(text),
});
