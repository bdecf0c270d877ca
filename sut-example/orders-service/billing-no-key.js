// BUG: a charge whose answer comes too late is sent again, and the payment service takes it for a new one.
import { consume } from './shop.js';

await consume('billing', async (order, ack) => {
  const response = await fetch(`${process.env.PAYMENTS_URL}/charges`, {
    method: 'POST',
    body: JSON.stringify(order),
    signal: AbortSignal.timeout(2000),
  });
  if (!response.ok) throw new Error(`the payment service answered ${response.status}`);
  ack();
});
