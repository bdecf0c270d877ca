# JSON such as `{"time": 1525950748000, "host": "a", "cpu": 91.5}`, with cpu, memory or both.
detection: guaranteed
lateness: 2s

inputs:
  readings: { exchange: monitoring, topic: 'readings.#' }

rules:
  cpuHighAgain:
    by: host
    pattern:
      - { as: first, where: cpu > 90 }
      - { as: second, where: cpu > 90, after: 10s, within: 20s }
    values: { first: first.cpu, second: second.cpu }

  cpuAndMemoryHigh:
    by: host
    pattern:
      - allOf:
          - { as: busy, where: cpu > 80 }
          - { as: full, where: memory > 80 }
    within: 10s
    overlap: skip
    values: { cpu: busy.cpu, memory: full.memory }

  overloaded:
    by: host
    window: { holds: memory > 80 && cpu > 60, for: 5min }
    action: scale out
