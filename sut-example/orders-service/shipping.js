// It acks after the commit. The inbox makes a second delivery of an order harmless.
import { consume, inTransaction } from './shop.js';

await consume('shipping', async ({ orderId }, ack) => {
  await inTransaction(async (client) => {
    const { rowCount } = await client.query('INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING', [
      orderId,
    ]);
    if (rowCount === 1) await client.query('INSERT INTO shipments (order_id) VALUES ($1)', [orderId]);
  });
  ack();
});
