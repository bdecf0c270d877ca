apiVersion: 1
providers:
  - name: EventSim
    type: file
    options:
      path: /etc/grafana/dashboards
