import { expect } from 'chai';
import { at, Story } from '../support/story.js';

// split ─► left ─► far ─► join ─► sink
//    ├───► right ─────────┘
//    └───► audit
describe('the hop that is blamed for a loss', () => {
  let story, split, left, far, right, join, sink, audit;
  const fanOut = (key) => split.handle(story.emit(key), 'left', 'right', 'audit');

  beforeEach(() => {
    story = new Story();
    split = story.start('split', 'in');
    [left, far, right, join, sink, audit] = ['left', 'far', 'right', 'join', 'sink', 'audit'].map((name) =>
      story.start(name, name),
    );
    const [toLeft, toRight, toAudit] = fanOut('ok');
    audit.handle(toAudit);
    join.handle(right.handle(toRight, 'join'));
    sink.handle(join.handle(far.handle(left.handle(toLeft, 'far'), 'join'), 'sink'));
  });

  /** The audit gets its copy, and the right half reaches the join. Returns the left half. */
  function halfway(key, atJoin = (message) => join.handle(message)) {
    const [toLeft, toRight, toAudit] = fanOut(key);
    audit.handle(toAudit);
    atJoin(right.handle(toRight, 'join'));
    return toLeft;
  }

  it('is the drop, whether the join acked its other half or still holds it', () => {
    join.miss(far.handle(left.handle(halfway('acked'), 'far'), 'join'));
    far.miss(
      left.handle(
        halfway('held', (message) => join.take(message).does('finished')),
        'far',
      ),
    );
    expect(story.judge()).to.deep.equal({
      ok: 'succeeded',
      acked: 'failed far>join: drop',
      held: 'failed left>far: drop',
    });
  });

  it('is the worker that swallowed it, though the join was killed later', () => {
    far.handle(left.handle(halfway('a'), 'far'));
    join.ending = 'killed';
    expect(story.judge().a).to.equal('failed far>far: acked with nothing sent');
  });

  it('is the kill of a join that kept a half in memory', () => {
    const toLeft = halfway('a');
    join.ending = 'killed';
    story.start('join', 'join').handle(far.handle(left.handle(toLeft, 'far'), 'join'));
    expect(story.judge().a).to.equal('failed join>join: kill');
  });

  it('is the splitter that was killed between its publishes', () => {
    const delivery = split.take(story.emit('a')).does('acked');
    join.handle(right.handle(delivery.send('right'), 'join'));
    split.ending = 'killed';
    expect(story.judge().a).to.equal('failed split>split: kill');
  });

  it('is the earlier of two breaks, and goes by name in a tie', () => {
    const [toLeft, toRight] = fanOut('earlier');
    far.miss(left.handle(toLeft, 'far'));
    right.miss(toRight);
    const [tiedLeft, tiedRight] = fanOut('tie');
    right.miss(tiedRight);
    left.miss(tiedLeft);
    expect(story.judge()).to.include({ earlier: 'failed split>right: drop', tie: 'failed split>left: drop' });
  });

  it('is never a side branch that no end depends on', () => {
    const [toLeft, toRight, toAudit] = fanOut('a');
    audit.miss(toAudit);
    join.handle(right.handle(toRight, 'join'));
    sink.take(join.handle(far.handle(left.handle(toLeft, 'far'), 'join'), 'sink'));
    expect(story.judge().a).to.equal('unknown sink>sink: still being handled');
    expect(story.judge({ rules: { endsAt: [[at('sink')], [at('audit')]] } }).a).to.equal(
      'failed split>audit: drop',
    );
  });

  it('is nothing, where a filter left the join waiting', () => {
    left.handle(halfway('a'));
    expect(story.judge({ rules: { mayEndAt: [at('left')] } }).a).to.equal('succeeded filtered');
  });

  it('is not excused by a filter on the way to another end', () => {
    const [toLeft, toRight, toAudit] = fanOut('a');
    audit.miss(toAudit);
    left.handle(toLeft);
    join.handle(right.handle(toRight, 'join'));
    const rules = { endsAt: [[at('sink')], [at('audit')]], mayEndAt: [at('left')] };
    expect(story.judge({ rules }).a).to.equal('failed split>audit: drop');
  });

  it('is found even when no event ever got through', () => {
    story = new Story();
    split = story.start('split', 'in');
    [left, right, join, audit] = ['left', 'right', 'join', 'audit'].map((name) => story.start(name, name));
    story.start('sink', 'sink');
    join.miss(
      left.handle(
        halfway('a', (message) => join.take(message).does('finished')),
        'join',
      ),
    );
    expect(story.judge()).to.deep.equal({ a: 'failed left>join: drop' });
  });
});
