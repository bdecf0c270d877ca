import { setImmediate as nextTurn } from 'node:timers/promises';
import type { SavedLifecycles } from '../../ledger/fold/step-store.js';
import type { KeptLifecycle } from '../../ledger/tracker/kept-lifecycles.js';
import type { Sample } from '../../constraints/variables.js';
import { type Decoded, decodeMessage } from '../../schemas/codec.js';
import { Refusal } from '../../schemas/model/element-class.js';
import type { Scope } from '../../schemas/routing.js';
import type { SavedMetamodels } from '../model/metamodels/metamodels.js';
import type { SavedElement } from '../model/elements/snapshot.js';
import type { SavedModel } from '../model/system-model.js';
import type { Systems } from '../model/systems.js';

/**
 * Time has passed. A `tick` also checks the constraints if it has `queues`, and announces fewer lifecycles than usual
 * if it has `maxAnnounced`. A `forgive` records an outage of the Tool itself, which must not count as the systems'
 * silence.
 */
export type TimeEntry = { atMs: number } & (
  | { kind: 'tick'; queues: Sample['queues'] | undefined; maxAnnounced?: number | undefined }
  | { kind: 'forgive'; outageMs: number }
);

/** What the state stream holds: each input that changes the Tool's state, and the pieces of a checkpoint. */
export type StateRecord =
  | TimeEntry
  | ({ atMs: number } & (
      | { kind: 'message'; type: string; content: Buffer }
      | ({ kind: 'metamodels' } & SavedMetamodels)
      | { kind: 'model'; saved: SavedModel }
      | { kind: 'elements'; scope: Scope; elements: SavedElement[] }
      | { kind: 'listening' }
      | { kind: 'kept'; scope: Scope; kept: [key: string, KeptLifecycle][] }
      | { kind: 'lifecycles'; scope: Scope; lifecycles: SavedLifecycles }
    ));

/** A piece is kept small, so that saving it does not keep the Tool from answering the broker's heartbeat. */
const perPiece = 500;

function* inPieces<Item>(items: Iterable<Item>): Generator<Item[]> {
  const piece: Item[] = [];
  for (const item of items) if (piece.push(item) === perPiece) yield piece.splice(0);
  if (piece.length > 0) yield piece;
}

/** Yields the pieces of a checkpoint. The systems must not change until the last piece has been taken. */
export function* checkpointOf(systems: Systems, atMs: number): Generator<StateRecord> {
  yield { kind: 'metamodels', atMs, ...systems.metamodels.saved };
  for (const model of systems.all) {
    const common = { atMs: model.heardAtMs, scope: model.scope };
    yield { kind: 'model', atMs: model.heardAtMs, saved: model.save() };
    for (const elements of inPieces(model.snapshot.saveElements()))
      yield { kind: 'elements', ...common, elements };
    for (const lifecycles of model.ledger.store.saveLifecycles(perPiece))
      yield { kind: 'lifecycles', ...common, lifecycles };
    for (const kept of inPieces(model.ledger.closed.kept)) yield { kind: 'kept', ...common, kept };
  }
}

export function passTime(systems: Systems, record: TimeEntry): void {
  if (record.kind === 'forgive')
    return systems.all.forEach((model) => model.discountOutage(record.atMs, record.outageMs));
  systems.tick(record.atMs, record.maxAnnounced);
  if (record.queues) systems.check(record.queues, record.atMs);
}

/** Brings empty systems to the state that the previous Tool left. It stops early once `isWanted` returns false. */
export async function replay(
  systems: Systems,
  records: Iterable<StateRecord>,
  applyMessage: (message: Decoded, atMs: number) => void,
  isWanted: () => boolean,
): Promise<void> {
  const { metamodels } = systems;
  const followMetamodels = metamodels.follower();

  function apply(record: StateRecord): void {
    switch (record.kind) {
      case 'metamodels':
        return followMetamodels(record);
      case 'model':
        return systems.modelOf(record.saved.scope, record.atMs).restore(record.saved);
      case 'listening':
        return void (systems.listeningSinceMs = record.atMs);
      case 'kept':
        return systems.modelOf(record.scope, record.atMs).ledger.closed.restoreKept(record.kept);
      case 'elements':
        return systems
          .modelOf(record.scope, record.atMs)
          .snapshot.restoreElements(record.elements, (label, name) =>
            metamodels.named(label).classNamed(name),
          );
      case 'lifecycles':
        return systems.modelOf(record.scope, record.atMs).ledger.store.restoreLifecycles(record.lifecycles);
      case 'message':
        return applyMessage(decodeMessage(record.type, record.content), record.atMs);
      default:
        return passTime(systems, record);
    }
  }

  for (const record of records) {
    if (!isWanted()) return;
    try {
      apply(record);
    } catch (error) {
      // With other settings, this Tool may refuse a message that the previous one took. That must not keep it from
      // starting.
      if (!(error instanceof Refusal && record.kind === 'message')) throw error;
    }
    await nextTurn();
  }
}
