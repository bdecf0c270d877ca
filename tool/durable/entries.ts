import { setImmediate as nextTurn } from 'node:timers/promises';
import type { SavedLifecycles } from '../../ledger/fold/step-store.js';
import type { Sample } from '../../runtime/constraints/variables.js';
import { decodeMessage } from '../../schemas/codec.js';
import { Refusal } from '../../schemas/model/element-class.js';
import type { Scope } from '../../schemas/routing.js';
import { Dispatch } from '../ingest/dispatch.js';
import type { Kept } from '../model/metamodels/folder.js';
import type { SavedElement } from '../model/elements/snapshot.js';
import type { SavedModel } from '../model/system-model.js';
import type { Systems } from '../model/systems.js';

/** Constraints are checked only with `queues`. */
export type TimeEntry = { atMs: number } & (
  { kind: 'tick'; queues: Sample['queues'] | undefined } | { kind: 'forgive'; outageMs: number }
);

/** All that changes the Tool's state, and the pieces of a checkpoint. */
export type StateRecord =
  | TimeEntry
  | ({ atMs: number } & (
      | { kind: 'message'; type: string; content: Buffer }
      | { kind: 'metamodels'; kept: Kept[] }
      | { kind: 'model'; saved: SavedModel }
      | { kind: 'elements'; scope: Scope; elements: SavedElement[] }
      | { kind: 'lifecycles'; scope: Scope; lifecycles: SavedLifecycles }
    ));

/** Few enough that no piece keeps the Tool from answering the broker's heartbeat. */
const perPiece = 500;

function* inPieces<Item>(items: Iterable<Item>): Generator<Item[]> {
  const piece: Item[] = [];
  for (const item of items) if (piece.push(item) === perPiece) yield piece.splice(0);
  if (piece.length > 0) yield piece;
}

/** The systems must not change until the last piece has been taken. */
export function* checkpointOf(systems: Systems, atMs: number): Generator<StateRecord> {
  yield { kind: 'metamodels', atMs, kept: systems.metamodels.kept };
  for (const model of systems.all) {
    const common = { atMs: model.heardAtMs, scope: model.scope };
    yield { kind: 'model', atMs: model.heardAtMs, saved: model.save() };
    for (const elements of inPieces(model.snapshot.saveElements()))
      yield { kind: 'elements', ...common, elements };
    for (const lifecycles of model.ledger.store.saveLifecycles(perPiece))
      yield { kind: 'lifecycles', ...common, lifecycles };
  }
}

export function passTime(systems: Systems, entry: TimeEntry): void {
  if (entry.kind === 'forgive')
    return systems.all.forEach((model) => model.forgive(entry.atMs, entry.outageMs));
  systems.tick(entry.atMs);
  if (entry.queues) systems.check(entry.queues, entry.atMs);
}

/** Brings empty systems to where their last Tool was. It answers no sender again. */
export async function replay(
  systems: Systems,
  entries: Iterable<StateRecord>,
  isWanted: () => boolean,
): Promise<void> {
  const { metamodels } = systems;
  const dispatch = new Dispatch(
    '',
    systems,
    { lag: { observe() {} }, mutations: (mutate) => mutate() },
    { send() {} },
  );
  let kept: Kept[] = [];

  function act(entry: StateRecord): void {
    switch (entry.kind) {
      case 'metamodels':
        return metamodels.follow(kept, (kept = entry.kept));
      case 'model':
        return systems.modelOf(entry.saved.scope, entry.atMs).restore(entry.saved);
      case 'elements':
        return systems
          .modelOf(entry.scope, entry.atMs)
          .snapshot.restoreElements(entry.elements, (label, name) =>
            metamodels.named(label).classNamed(name),
          );
      case 'lifecycles':
        return systems.modelOf(entry.scope, entry.atMs).ledger.store.restoreLifecycles(entry.lifecycles);
      case 'message':
        return void dispatch.take(
          decodeMessage(entry.type, entry.content),
          { replyTo: undefined, correlationId: undefined },
          entry.atMs,
        );
      default:
        return passTime(systems, entry);
    }
  }

  for (const entry of entries) {
    if (!isWanted()) return;
    try {
      act(entry);
    } catch (error) {
      // With other settings, a Tool may refuse what the last one took. That must not keep it from starting.
      if (!(error instanceof Refusal && entry.kind === 'message')) throw error;
    }
    await nextTurn();
  }
}
