# A demo for local use only. Its passwords are public, so its ports are published only on the loopback address.
name: eventsim

x-eventsim: &eventsim
  build: { context: .., dockerfile: compose/Dockerfile }
  init: true
  restart: unless-stopped
  environment:
    EVENTSIM_BROKER_URL: amqp://eventsim:eventsim-demo@rabbitmq:5672
    EVENTSIM_TOKEN: eventsim-demo-token
    EVENTSIM_ALLOWED_HOSTS: tool,console
    EVENTSIM_RETENTION: 5s

x-health-timing: &health-timing { interval: 5s, timeout: 10s, retries: 24 }

services:
  rabbitmq:
    image: rabbitmq:4.2.5-management
    environment:
      RABBITMQ_DEFAULT_USER: eventsim
      RABBITMQ_DEFAULT_PASS: eventsim-demo
    ports: ['127.0.0.1:5672:5672', '127.0.0.1:15672:15672']
    healthcheck:
      <<: *health-timing
      # This avoids rabbitmq-diagnostics, which runs as root and could create an Erlang cookie that the server can't read.
      test: [CMD, bash, -c, ': </dev/tcp/127.0.0.1/5672']

  tool:
    <<: *eventsim
    command: [tool, --host, 0.0.0.0, --port, '9470', --data-dir, /data]
    volumes: ['tool-data:/data']
    ports: ['127.0.0.1:9470:9470']
    depends_on:
      rabbitmq: { condition: service_healthy }
    healthcheck:
      <<: *health-timing
      test:
        - CMD
        - node
        - -e
        - >-
          fetch('http://127.0.0.1:9470/healthz', { headers: { authorization: 'Bearer ' + process.env.EVENTSIM_TOKEN } })
          .then(({ ok }) => process.exit(Number(!ok)))

  # The console starts the example's processes itself, so that it can kill one when the user clicks.
  console:
    <<: *eventsim
    command:
      [
        console,
        sut-example/correlation/live.yaml,
        --host,
        0.0.0.0,
        --port,
        '9480',
        --tool,
        'http://tool:9470',
      ]
    ports: ['127.0.0.1:9480:9480']
    depends_on:
      tool: { condition: service_healthy }
    healthcheck:
      <<: *health-timing
      test:
        - CMD
        - node
        - -e
        - >-
          fetch('http://127.0.0.1:9480/healthz', { headers: { authorization: 'Bearer ' + process.env.EVENTSIM_TOKEN } })
          .then(({ ok }) => process.exit(Number(!ok)))

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      [
        --config.file=/etc/prometheus/prometheus.yml,
        --storage.tsdb.path=/prometheus,
        '--web.listen-address=0.0.0.0:9090',
      ]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ['127.0.0.1:9090:9090']
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:9090/-/ready']

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ['127.0.0.1:3000:3000']
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:3000/api/health']

volumes:
  tool-data:
