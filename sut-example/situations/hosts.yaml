# Graphite lines from Netdata, such as `netdata.HOST.system.cpu.user 30.8 1525950748`.
detection: guaranteed
lateness: 2s

inputs:
  metrics:
    format: graphite
    tcp: 2003
    udp: 2003
    path: '{agent}.{host}.{metric*}'

rules:
  hostCount:
    window: { tumbling: 10s }
    values: { hosts: distinct(host) }

  meanCpu:
    where: metric == 'system.cpu.user'
    window: { tumbling: 10s }
    values: { cpu: mean(value) }

  cpuByHost:
    where: metric in ['system.cpu.idle', 'system.cpu.user']
    by: host
    window: { tumbling: 15s }
    values:
      meanIdle: "mean(metric == 'system.cpu.idle' ? value : null)"
      highestUser: "max(metric == 'system.cpu.user' ? value : null)"
