// BUG: the commit and the publish are two steps. A crash between them leaves an order that nobody hears of.
import { db, openChannel, publish, serve } from './shop.js';

const channel = await openChannel();

serve(18080, async (order) => {
  await db.query('INSERT INTO orders (id, total) VALUES ($1, $2)', [order.orderId, order.total]);
  await publish(channel, JSON.stringify(order));
});
