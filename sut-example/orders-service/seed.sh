#!/bin/sh
# Places some orders, as a team's own script for filling a development database would.
for n in $(seq 1 30); do
  curl -fsS http://127.0.0.1:18080/orders -H 'content-type: application/json' \
    -d "{\"orderId\": \"order-$n\", \"total\": $((n % 7 * 10))}" || exit
done
