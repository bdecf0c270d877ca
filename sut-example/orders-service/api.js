// The order and its message are stored in one transaction. The message leaves the outbox only when the broker has it.
import { setTimeout as sleep } from 'node:timers/promises';
import { db, insertOrder, inTransaction, openChannel, publish, serve } from './shop.js';

const channel = await openChannel();

serve(18080, (order) =>
  inTransaction(async (client) => {
    const { rowCount } = await client.query(insertOrder, [order.orderId, order.total]);
    if (rowCount === 1) await client.query('INSERT INTO outbox (body) VALUES ($1)', [JSON.stringify(order)]);
  }),
);

async function emptyOutbox() {
  for (const { id, body } of (await db.query('SELECT id, body FROM outbox ORDER BY id')).rows) {
    await publish(channel, body);
    await db.query('DELETE FROM outbox WHERE id = $1', [id]);
  }
}

for (;;) {
  await emptyOutbox().catch((error) => console.error(error.message));
  await sleep(50);
}
