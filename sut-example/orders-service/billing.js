// The idempotency key lets the payment service recognise a charge that is sent again.
import { consume } from './shop.js';

await consume('billing', async (order, ack) => {
  const response = await fetch(`${process.env.PAYMENTS_URL}/charges`, {
    method: 'POST',
    headers: { 'Idempotency-Key': order.orderId },
    body: JSON.stringify(order),
    signal: AbortSignal.timeout(2000),
  });
  if (!response.ok) throw new Error(`the payment service answered ${response.status}`);
  ack();
});
