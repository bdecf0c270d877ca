global:
  scrape_interval: 2s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: eventsim-tool
    authorization: { credentials: eventsim-demo-token }
    static_configs: [{ targets: ['tool:9470'] }]
  - job_name: eventsim-console
    authorization: { credentials: eventsim-demo-token }
    static_configs: [{ targets: ['console:9480'] }]
