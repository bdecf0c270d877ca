import type { RunState } from '../../schemas/generated.js';
import { exchanges } from '../../schemas/routing.js';
import type { Testbed } from '../testbed/testbed.js';

/** Tells any Tool that watches the run what no adapter can see. A system that was already running goes on without us. */
export function publishRunState(
  { system, broker, connection }: Pick<Testbed, 'system' | 'broker' | 'connection'>,
  final: RunState['final'],
): void {
  const disruptions = [...broker.disruptions];
  if (!system.isAttached)
    connection.publish(exchanges.mutations, 'rules', 'RunState', { ...connection.scope, disruptions, final });
}
