// The exchanges, queues and bindings of a plan, in the form of a RabbitMQ definitions file.

export const linksOf = (plan) =>
  [plan.workloadOutput, ...plan.components.map(({ output }) => output)].filter(Boolean);

const deadLettersTo = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });

function bindingsOf({ type, exchange }, { queue, kinds }) {
  const binding = { source: exchange, destination: queue, destination_type: 'queue', routing_key: '' };
  if (type === 'default') return [];
  if (type === 'fanout') return [binding];
  if (type === 'headers') return kinds.map((kind) => ({ ...binding, arguments: { 'x-match': 'all', kind } }));
  return kinds.map((kind) => ({ ...binding, routing_key: type === 'topic' ? `*.${kind}` : kind }));
}

/** A consumer's queue, with the delay queue or error queue that goes with it. */
function queuesOf({ queue, arguments: own }, { retry, bug }) {
  const main = { name: queue, arguments: own };
  const leadingTo = (name) => ({ ...main, arguments: { ...own, ...deadLettersTo(name) } });
  if (bug === 'parks') return [leadingTo(`${queue}.errors`), { name: `${queue}.errors` }];
  if (!retry || retry.by === 'requeue') return [main];
  const wayBack = bug === 'retryNeverReturns' ? {} : deadLettersTo(queue);
  const delay = { name: `${queue}.delay`, arguments: { 'x-message-ttl': retry.delayMs, ...wayBack } };
  return [retry.by === 'deadLetter' ? leadingTo(delay.name) : main, delay];
}

export function definitionsOf(plan, links = linksOf(plan)) {
  const readerOf = ({ queue }) => plan.components.find(({ inputs }) => inputs.includes(queue));
  return {
    exchanges: links
      .filter(({ exchange }) => exchange)
      .map(({ exchange, type }) => ({ name: exchange, type })),
    queues: links.flatMap(({ targets }) => targets.flatMap((target) => queuesOf(target, readerOf(target)))),
    bindings: links.flatMap((link) => link.targets.flatMap((target) => bindingsOf(link, target))),
  };
}

/** What a program declares each time that it connects: the links that it reads or writes. */
export const declaredBy = (plan, { inputs, output }) =>
  definitionsOf(
    plan,
    linksOf(plan).filter(
      (link) => link === output || link.targets.some(({ queue }) => inputs.includes(queue)),
    ),
  );
