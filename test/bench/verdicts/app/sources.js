// The programs at which events enter. Each notes in `accepted` what it has taken on.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { publisher, stayConnected, whenOpen } from './broker.js';
import { table } from './witness.js';

const [offered, accepted, sent] = ['offered', 'accepted', 'sent'].map(table);

/** How long a broken source is between its promise and its publish. */
const gapMs = 100;
/** An API that writes twice is this slow with its first event, so that its death finds one in the gap on any machine. */
const firstGapMs = 3000;

async function connected(plan, self) {
  const link = stayConnected(self);
  await whenOpen(link);
  return publisher(plan, self, link).send;
}

function serve(plan, take) {
  async function answer(request, response) {
    const event = await json(request);
    offered.insert(event.id);
    await take(event);
    response.writeHead(201).end();
  }
  createServer((request, response) => void answer(request, response)).listen(plan.port, '127.0.0.1', () =>
    console.log('started'),
  );
}

async function api(plan, self) {
  const send = await connected(plan, self);
  const sendLater = (event, afterMs = gapMs) => sleep(afterMs).then(() => send(event));
  serve(plan, async (event) => {
    if (self.bug === 'dualWrite') {
      if (accepted.insert(event.id))
        await sendLater(event, event.id === plan.events[0].id ? firstGapMs : gapMs);
    } else if (self.bug === 'answersFirst') {
      accepted.insert(event.id);
      void sendLater(event);
    } else {
      accepted.insert(event.id);
      await (plan.callerRetries ? send(event) : sendOnce(self, send, event));
    }
  });
  // Where no caller comes back, a correct API itself publishes what it had committed before it died.
  if (!plan.callerRetries && !['dualWrite', 'answersFirst'].includes(self.bug)) {
    const committed = plan.events.filter(({ id }) => accepted.has(id));
    await Promise.all(committed.map((event) => sendOnce(self, send, event)));
  }
}

/** Publishes what is not yet marked as sent, which lets a restarted program go on where it was. */
async function sendOnce(self, send, event) {
  if (sent.has(event.id)) return;
  if (self.bug === 'marksSentFirst') {
    sent.insert(event.id);
    await sleep(gapMs);
  }
  await send(event);
  sent.insert(event.id);
}

async function outbox(plan, self) {
  const send = await connected(plan, self);
  console.log('started');
  for (;;) {
    const due = plan.events.filter(({ id }) => accepted.has(id));
    await Promise.all(due.map((event) => sendOnce(self, send, event)));
    await sleep(40);
  }
}

async function job(plan, self) {
  const send = await connected(plan, self);
  const sending = [];
  for (const event of plan.events.filter(({ id }) => !sent.has(id))) {
    accepted.insert(event.id);
    sending.push(sendOnce(self, send, event));
    await Promise.all([sleep(1000 / plan.perSecond), self.publishesAtOnce || sending.at(-1)]);
  }
  await Promise.all(sending);
  process.exit(0);
}

export const sources = {
  api,
  outboxApi: (plan) => serve(plan, ({ id }) => accepted.insert(id)),
  outbox,
  job,
};
