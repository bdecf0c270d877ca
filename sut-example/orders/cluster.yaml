# The mended pipeline of crash-fixed.yaml, on three nodes with quorum queues. It passes.
extends: crash-fixed.yaml
name: orders survive the loss of a node
system:
  broker:
    nodes: 3
    settings: { default_queue_type: quorum }
lifecycle: { within: 10s }
faults:
  - killNode: { leaderOf: orders }
    at: 1s
    for: 5s
