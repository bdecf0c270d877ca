// BUG: if the answer to a commit is lost, the order comes again and is shipped a second time.
import { consume, db } from './shop.js';

await consume('shipping', async ({ orderId }, ack) => {
  await db.query('INSERT INTO shipments (order_id) VALUES ($1)', [orderId]);
  ack();
});
