# JSON such as `{"event": {"cpu": 45.0, "memory": 37.0}}`. With no time of its own, it gets that of its arrival.
inputs:
  load: { exchange: monitoring, topic: 'load.#' }

rules:
  cpu:
    window: { tumbling: 10s }
    values: { mean: mean(event.cpu), count: count(event.cpu) }

  memory:
    window: { tumbling: 10s }
    values: { mean: mean(event.memory), count: count(event.memory) }
