import type { DependencyProtocol } from '../../base/dependency-url.js';
import type { Protocol } from './dependency/protocol.js';
import { tcp } from './dependency/tcp.js';
import { http } from './http/protocol.js';
import { mysql } from './mysql/protocol.js';
import { postgres } from './postgres/protocol.js';
import { redis } from './redis/protocol.js';

/** What reads each kind of dependency. The type makes the compiler ask for an entry for every kind. */
export const protocols: Record<DependencyProtocol, Protocol> = {
  postgres,
  mysql,
  redis,
  http,
  tcp,
};
