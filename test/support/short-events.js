import { Story } from './story.js';

/** Each system returns how it handles an event. An event that `isShort` gets to the end without all of its parts. */
export const systems = {
  'a relay swallows one of two parts': (story) => {
    const [splitter, relay, sink] = [
      story.start('splitter', 'in'),
      story.start('relay', 'parts'),
      story.start('sink', 'out'),
    ];
    return (key, isShort) => {
      const order = splitter.take(story.emit(key));
      const parts = [1, 2].map((digest) => relay.take(order.send('parts', { digest })));
      order.does('acked', 'finished');
      parts.forEach((part, digest) => {
        if (!isShort || digest === 0) sink.handle(part.send('out', { digest }));
        part.does('acked', 'finished');
      });
    };
  },
  'a splitter acks early, and is killed after its first part': (story) => {
    const [steady, sink] = [story.start('splitter', 'in'), story.start('sink', 'out')];
    return (key, isShort) => {
      const splitter = isShort ? Object.assign(story.start('splitter', 'in'), { ending: 'killed' }) : steady;
      const order = splitter.take(story.emit(key)).does('acked');
      for (const digest of isShort ? [1] : [1, 2]) sink.handle(order.send('out', { digest }));
      if (!isShort) order.does('finished');
    };
  },
  'one of two equal parts is dropped': (story) => {
    const [splitter, sink] = [story.start('splitter', 'in'), story.start('sink', 'out')];
    return (key, isShort) => {
      const [one, other] = splitter.handle(story.emit(key), 'out', 'out');
      sink[isShort ? 'miss' : 'handle'](one);
      sink.handle(other);
    };
  },
  'the end moves it to a queue that nobody reads': (story) => {
    const sink = story.start('sink', 'in');
    return (key, isShort) => sink.handle(story.emit(key), ...(isShort ? ['aside'] : []));
  },
};

/** Each of these looks like a short event, until other events show that it is the rule. */
export const healthySystems = {
  'a component gathers two parts into one message': (story) => {
    const handle = systems['a relay swallows one of two parts'](story);
    return (key) => handle(key, true);
  },
  'the end copies each event to a queue that nobody reads': (story) => {
    const sink = story.start('sink', 'in');
    return (key) => sink.handle(story.emit(key), 'audit');
  },
};

export function storyOf(system, sent, short) {
  const story = new Story();
  const handle = system(story);
  for (const key of sent) handle(key, key === short);
  return story;
}
