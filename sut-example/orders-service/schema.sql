DROP TABLE IF EXISTS orders, outbox, inbox, shipments, charges;

CREATE TABLE orders (id text PRIMARY KEY, total integer NOT NULL);
-- The messages that the API still has to publish.
CREATE TABLE outbox (id serial PRIMARY KEY, body text NOT NULL);
-- The orders that shipping has handled.
CREATE TABLE inbox (order_id text PRIMARY KEY);
CREATE TABLE shipments (id serial PRIMARY KEY, order_id text NOT NULL);
-- This one belongs to the payment service.
CREATE TABLE charges (id serial PRIMARY KEY, order_id text NOT NULL, total integer NOT NULL, idempotency_key text UNIQUE);
