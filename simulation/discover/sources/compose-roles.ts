// Tells the services of a compose file apart: the broker, the stores, the application, and the rest.
import { type ComposeModel, hostNamesOf, type Service } from '../../testbed/compose/file/compose-model.js';
import { mentions } from '../../testbed/compose/file/needed-services.js';
import {
  imageNameOf,
  isRabbitMq,
  type StoreKind,
  storeKindOf,
} from '../../testbed/compose/file/service-kinds.js';

export type Role =
  | { kind: 'broker' }
  | { kind: 'store'; store: StoreKind }
  | { kind: 'application'; service: Service; reason: string; isGuess: boolean }
  /** `reason` is a clause, such as "it runs once". */
  | { kind: 'setup'; reason: string }
  | { kind: 'other'; reason: string };

const tools: [image: RegExp, reason: string][] = [
  [
    /pgadmin|pgweb|adminer|phpmyadmin|mongo-express|redis-commander|redisinsight|^flower$|portainer|dozzle|cloudbeaver|swagger|kafka-ui|kafdrop/,
    'it is an admin UI',
  ],
  [
    /prometheus|grafana|alertmanager|exporter|jaeger|^all-in-one$|zipkin|^(loki|promtail|tempo|alloy|seq|agent|otel-lgtm)$|opentelemetry|kibana|logstash|filebeat|fluent|cadvisor|telegraf|aspire-dashboard/,
    'it is for monitoring',
  ],
  [/^(nginx.*|traefik|caddy|haproxy|envoy|httpd|kong)$/, 'it is a web server or a gateway'],
  [
    /mailhog|mailpit|maildev|smtp4dev|keycloak|localstack|azurite|wiremock|pgbouncer|zookeeper|kafka$|^(consul|vault|etcd|nats|watchtower)$/,
    'it is a ready-made service',
  ],
];

function roleOf(model: ComposeModel, name: string, service: Service, brokers: string[]): Role {
  const image = imageNameOf(service);
  const isAwaited = Object.values(model.services).some(
    ({ depends_on }) => depends_on[name]?.condition === 'service_completed_successfully',
  );
  if (isAwaited) return { kind: 'setup', reason: 'other services wait for it to complete' };
  if (service.profiles.length > 0)
    return { kind: 'other', reason: `it is only in the profile ${service.profiles.join(' and ')}` };
  if ((service.deploy?.replicas ?? service.scale) === 0)
    return { kind: 'other', reason: 'it is scaled to 0' };
  if (brokers.includes(name)) return { kind: 'broker' };
  const store = storeKindOf(service);
  if (store) return { kind: 'store', store };

  const variables = Object.entries(service.environment).flat().join(' ');
  const usesBroker =
    /amqp|rabbit/i.test(variables) ||
    brokers.some((broker) => broker in service.depends_on || mentions(service, hostNamesOf(model, broker)));
  const isSetup =
    /flyway|liquibase|^(migrate|dbmate)$/.test(image) ||
    /(^|[-_.])(migrat\w+|init-?db|db-?init)($|[-_.])/i.test(name);
  if (isSetup) return { kind: 'setup', reason: 'it looks like a migration' };
  const [, reason] = tools.find(([pattern]) => pattern.test(image)) ?? [];
  if (reason !== undefined) return { kind: 'other', reason };
  if (service.command?.join(' ').match(/\bcelery\b.*\bflower\b/))
    return { kind: 'other', reason: 'it is an admin UI' };
  if (service.network_mode?.includes(':'))
    return { kind: 'other', reason: "it shares another container's network, so it can't be a component" };
  if (usesBroker)
    return {
      kind: 'application',
      service,
      reason: 'The compose file ties it to the broker.',
      isGuess: false,
    };
  const origin = service.build ? 'It is built from your code' : 'Its image is none that EventSim knows';
  return {
    kind: 'application',
    service,
    reason: `${origin}, though the compose file does not tie it to the broker.`,
    isGuess: true,
  };
}

export function rolesIn(model: ComposeModel): Map<string, Role> {
  const services = Object.entries(model.services);
  const brokers = services.flatMap(([name, service]) => (isRabbitMq(service) ? name : []));
  return new Map(services.map(([name, service]) => [name, roleOf(model, name, service, brokers)]));
}
