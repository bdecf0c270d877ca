// BUG: after the ack the broker forgets the order, so a crash before the commit loses it.
import { consume, db } from './shop.js';

await consume('shipping', async ({ orderId }, ack) => {
  ack();
  await db.query('INSERT INTO shipments (order_id) VALUES ($1)', [orderId]);
});
