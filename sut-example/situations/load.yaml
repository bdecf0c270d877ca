# JSON such as `{"event": {"cpu": 45.0, "memory": 37.0}}`. These events have no time, so their time of arrival is used.
inputs:
  load: { exchange: monitoring, topic: 'load.#' }

rules:
  cpu:
    window: { tumbling: 10s }
    values: { mean: mean(event.cpu), count: count(event.cpu) }

  memory:
    window: { tumbling: 10s }
    values: { mean: mean(event.memory), count: count(event.memory) }
