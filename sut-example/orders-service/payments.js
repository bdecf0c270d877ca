// Stands in for another company's payment service.
import { db, serve } from './shop.js';

serve(18081, ({ orderId, total }, headers) =>
  db.query(
    'INSERT INTO charges (order_id, total, idempotency_key) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING',
    [orderId, total, headers['idempotency-key']],
  ),
);
