# eventsim detect temporal.yaml --test temporal.test.yaml
tests:
  - name: high again counts only from 10 to 20 s later, and on the same host
    events:
      - { at: 0s, event: { host: a, cpu: 95 } }
      - { at: 5s, event: { host: a, cpu: 96 } }
      - { at: 11s, event: { host: b, cpu: 97 } }
      - { at: 12s, event: { host: a, cpu: 98 } }
      - { at: 40s, event: { host: a, cpu: 99 } }
    expect:
      - { situation: cpuHighAgain, key: { host: a }, values: { first: 95, second: 98 } }

  - name: memory may come first
    events:
      - { at: 0s, event: { host: a, memory: 85 } }
      - { at: 10s, event: { host: a, cpu: 81 } }
      - { at: 21s, event: { host: a, memory: 86 } }
    expect:
      - { situation: cpuAndMemoryHigh, values: { cpu: 81, memory: 85 } }

  - name: an overload begins after five minutes, and ends with the first calm reading
    events:
      - { at: 0s, event: { host: a, cpu: 70, memory: 90 } }
      - { at: 6min, event: { host: a, cpu: 20, memory: 50 } }
    expect:
      - { situation: overloaded, phase: begin, time: 300000, action: scale out }
      - { situation: overloaded, phase: end, time: 360000 }
