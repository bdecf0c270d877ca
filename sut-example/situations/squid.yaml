# In squid.conf: `access_log udp://127.0.0.1:5140 logformat=squid buffer-size=0KB`.
# To read a queue, give an exchange in place of udp.
inputs:
  requests: { format: squid, udp: 5140 }

rules:
  busyClient:
    by: client
    window: { tumbling: 10s }
    having: count > 100

  busyServer:
    by: server
    window: { tumbling: 10s }
    having: count > 100

  popularUrl:
    by: url
    window: { tumbling: 10s }
    having: count > 20

  requestCount:
    window: { tumbling: 10s }

  responseTime:
    window: { tumbling: 10s }
    values: { meanMs: mean(elapsedMs) }
