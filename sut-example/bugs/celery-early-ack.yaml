name: a Celery worker acks before its task, as it does by default
system:
  name: shop
  components:
    shipping:
      command: python3 -B -m celery -A celery_tasks worker --concurrency 4 --without-mingle --without-gossip --without-heartbeat
      restart: 200ms
workload:
  template: { task: ship, id: 'task-${n}', args: ['order-${n}'] }
  count: 20
  to: { queue: celery }
  rate: 50/s
lifecycle:
  key: body.args[0]
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH"
  within: 3s
  drain: 10s
