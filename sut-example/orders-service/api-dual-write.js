// BUG: the commit and the publish are two steps. A crash between them leaves an order that nobody hears of.
import { db, insertOrder, openChannel, publish, serve } from './shop.js';

const channel = await openChannel();

serve(18080, async (order) => {
  const { rowCount } = await db.query(insertOrder, [order.orderId, order.total]);
  if (rowCount === 1) await publish(channel, JSON.stringify(order));
});
