// BUG: an error of the database is only logged, and the order is acked as if it had been shipped.
import { consume, db } from './shop.js';

await consume('shipping', async ({ orderId }, ack) => {
  try {
    await db.query('INSERT INTO shipments (order_id) VALUES ($1)', [orderId]);
  } catch (error) {
    console.error(error.message);
  }
  ack();
});
