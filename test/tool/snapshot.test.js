import { expect } from 'chai';
import fc from 'fast-check';
import { Snapshot } from '#dist/tool/model/elements/snapshot.js';
import { editOf } from '#dist/tool/model/elements/stored.js';
import { metamodelOf } from '../support/metamodel.js';

const metamodel = metamodelOf(`
name: boxes
classes:
  Item: { attributes: { weight: int }, references: { likes: Box* } }
  Box: { extends: Item, contains: { holds: Item* } }
  Tag: { references: { on: Item* } }
associations:
  - roles:
      owner: { class: Tag, multiplicity: 0..1, navigable: false }
      owns: { class: Item }
`);

const editFor = ({ id, version, element }) =>
  element
    ? editOf(
        metamodel.classNamed(element.$class),
        id,
        version,
        metamodel.classNamed(element.$class).encode(element),
      )
    : { id, version };

/** A slow reference for the manual's rules on mutations. It copies the whole state, and checks every element. */
function reference(state, edits) {
  const isNewer = ({ id, version }) => version > (state.versions[id] ?? -1);
  // An absent element is not added if its container is absent too, and the container's edit is too old to apply.
  const away = edits.filter((edit) => !isNewer(edit) && !state.elements[edit.id]);
  for (const { element } of away)
    away.push(
      ...edits.filter(
        (edit) => element?.holds?.includes(edit.id) && !state.elements[edit.id] && !away.includes(edit),
      ),
    );
  const fresh = edits.filter((edit) => isNewer(edit) && !away.includes(edit));
  const elements = { ...state.elements };
  for (const { id, element } of fresh) {
    if (element && elements[id] && elements[id].$class !== element.$class) return undefined;
    if (element) elements[id] = element;
    else delete elements[id];
  }
  const all = Object.values(elements);
  const below = (ids, from, seen = new Set()) => {
    for (const id of ids) if (!seen.has(id) && from(id)) below(from(id).holds ?? [], from, seen.add(id));
    return seen;
  };
  const fits = (ids = [], ...classes) =>
    ids.every((id) => !elements[id] || classes.includes(elements[id].$class));
  const isValid = all.every(
    ({ id, likes, holds = [], on = [], owns = [] }) =>
      fits(likes, 'Box') &&
      fits([...holds, ...on, ...owns], 'Item', 'Box') &&
      owns.every((item) => all.filter((other) => other.owns?.includes(item)).length === 1) &&
      !below(holds, (other) => elements[other]).has(id),
  );
  if (!isValid) return undefined;
  const released = fresh.flatMap(({ id }) => state.elements[id]?.holds ?? []);
  const doomed = below(released, (id) => !fresh.some((edit) => edit.id === id) && elements[id]);
  const uses = (user, id) => ['likes', 'holds', 'on', 'owns'].some((name) => user[name]?.includes(id));
  for (
    let saved;
    (saved = [...doomed].find((id) => all.some((user) => !doomed.has(user.id) && uses(user, id))));
  )
    doomed.delete(saved);
  for (const id of doomed) delete elements[id];
  return {
    elements,
    versions: { ...state.versions, ...Object.fromEntries(fresh.map(({ id, version }) => [id, version])) },
  };
}

const id = fc.constantFrom(...'abcdefg');
const ids = fc.array(id, { maxLength: 2 });
const few = fc.oneof({ weight: 4, arbitrary: fc.constant([]) }, ids);
const edit = fc
  .record({
    id,
    version: fc.nat(6),
    luck: fc.nat(19),
    weight: fc.nat(9),
    likes: few,
    holds: ids,
    on: few,
    owns: few,
  })
  .map(({ id: own, version, luck, weight, likes, holds, on, owns }) => {
    const kinds = [
      { $class: 'Box', weight, likes, holds },
      { $class: 'Item', weight, likes },
      { $class: 'Tag', on, owns },
    ];
    const usual = own < 'd' ? 0 : own < 'f' ? 1 : 2;
    return {
      id: own,
      version,
      element: luck < 3 ? undefined : { id: own, ...kinds[(usual + Number(luck === 3)) % 3] },
    };
  });

describe('the snapshot', () => {
  it('agrees with a reference model under random mutations with repeats, and its changes replay to it', () => {
    const seen = { refused: 0, repeated: 0, cascaded: 0 };
    const batches = fc.array(
      fc.tuple(fc.uniqueArray(edit, { minLength: 1, maxLength: 3, selector: (each) => each.id }), fc.nat(30)),
      { minLength: 20, maxLength: 40 },
    );
    const property = fc.property(batches, (drawn) => {
      const snapshot = new Snapshot();
      const replayed = {};
      snapshot.on('change', ({ change: { op, id: own, class: name, payload } }) => {
        expect(own in replayed).to.equal(op !== 'add');
        if (op === 'remove') delete replayed[own];
        else replayed[own] = metamodel.classNamed(name).decode(payload);
      });
      const sent = [];
      let state = { elements: {}, versions: {} };
      for (const [turn, [own, again]] of drawn.entries()) {
        const edits =
          (again % 4 === 0 && sent[again]) || own.map((each) => ({ ...each, version: each.version + turn }));
        sent.push(edits);
        const next = reference(state, edits);
        if (next) {
          const changed = snapshot.apply(edits.map(editFor), 'mutation');
          if (changed === 0) seen.repeated++;
          if (changed > edits.length) seen.cascaded++;
        } else {
          expect(() => snapshot.apply(edits.map(editFor), 'mutation')).to.throw(
            /would|takes a|cannot become/,
          );
          seen.refused++;
        }
        state = next ?? state;
        const held = [...snapshot.elements()].map((stored) => [
          stored.id,
          stored.type.decode(stored.payload),
        ]);
        expect(Object.fromEntries(held)).to.deep.equal(state.elements).and.deep.equal(replayed);
      }
    });
    fc.assert(property, { seed: 5, numRuns: Number(process.env.PROPERTY_RUNS ?? 150) });
    for (const [what, count] of Object.entries(seen)) expect(count, what).to.be.above(30);
  });

  it('remembers the last 100,000 removals, also after a take-over', () => {
    const [before, after] = [new Snapshot(), new Snapshot()];
    const remove = (snapshot, n) => snapshot.apply([{ id: `e${n}`, version: n }], 'mutation');
    for (let n = 0; n <= 100_000; n++) remove(before, n);
    after.restore(structuredClone(before.save()));
    remove(after, 100_001);
    expect(['e0', 'e1', 'e2', 'e100001'].map((own) => after.versionOf(own))).to.deep.equal([
      -1, -1, 2, 100_001,
    ]);
  });

  it('bounds the links of an association class, and both ends of a two-way association together', () => {
    const club = metamodelOf(`
name: club
classes: { Person: , Team: , Seat: { attributes: { since: int? } } }
associations:
  - { class: Seat, roles: { player: { class: Person }, team: { class: Team, multiplicity: 0..1 } } }
  - roles: { captain: { class: Person, multiplicity: 0..1 }, leads: { class: Team } }
`);
    const snapshot = new Snapshot();
    let version = 0;
    const put = (...elements) =>
      snapshot.apply(
        club.flatten(elements).map(({ type, id: own, payload }) => editOf(type, own, ++version, payload)),
        'mutation',
      );
    put(
      { $class: 'Seat', id: 's1', player: 'p', team: 'red' },
      { $class: 'Seat', id: 's2', player: 'q', team: 'red' },
    );
    expect(() => put({ $class: 'Seat', id: 's3', player: 'p', team: 'blue' })).to.throw(
      '"p" would have more than 1 as "team"',
    );
    put({ $class: 'Person', id: 'p', leads: ['red'] }, { $class: 'Team', id: 'red' });
    expect(snapshot.connected(snapshot.get('red')).captain).to.equal('p');
    expect(() => put({ $class: 'Team', id: 'red', captain: 'q' })).to.throw('more than 1 as "captain"');
  });
});
