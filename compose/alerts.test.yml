# Tests that each alert is silent on healthy metrics, and fires on bad ones. Run `promtool test rules alerts.test.yml`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {
          series: 'eventsim_standing_losses{system="a shop",version="1",instance="tool:9470"}',
          values: 0x10 1x4,
        }
    alert_rule_test:
      - { alertname: EventSimEventsLost, eval_time: 10m }
      - alertname: EventSimEventsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: { system: a shop, version: '1', instance: 'tool:9470', severity: critical }
            exp_annotations:
              summary: a shop is losing events
              list: http://tool:9470/systems/a%20shop/1/lifecycles?outcome=lost
  - interval: 1m
    input_series:
      - {
          series: 'eventsim_standing_unknowns{system="shop",version="1",instance="tool:9470"}',
          values: 0x10 3x4,
        }
    alert_rule_test:
      - { alertname: EventSimUnknownRising, eval_time: 10m }
      - alertname: EventSimUnknownRising
        eval_time: 12m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', instance: 'tool:9470', severity: warning }
            exp_annotations:
              summary: Events of shop are stuck, or cannot be accounted for
              list: http://tool:9470/systems/shop/1/lifecycles?outcome=unknown
  - interval: 1m
    input_series:
      - { series: 'eventsim_guessed_lifecycles{system="shop",version="1"}', values: 7x10 8+1x4 }
    alert_rule_test:
      - { alertname: EventSimEndsGuessed, eval_time: 10m }
      - alertname: EventSimEndsGuessed
        eval_time: 12m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', severity: warning }
            exp_annotations: { summary: 'The Tool has no scenario for shop, and would miss a total loss' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_instances{system="shop",version="1",component="billing"}', values: 2x10 0x10 }
    alert_rule_test:
      - { alertname: EventSimComponentDown, eval_time: 11m }
      - alertname: EventSimComponentDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', component: billing, severity: critical }
            exp_annotations: { summary: 'billing has no live instance' }
  - interval: 1m
    input_series:
      - {
          series: 'eventsim_constraint_violated{system="shop",version="1",constraint="sent > 0"}',
          values: 0x10 1x10,
        }
    alert_rule_test:
      - { alertname: EventSimConstraintViolated, eval_time: 10m }
      - alertname: EventSimConstraintViolated
        eval_time: 12m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', constraint: sent > 0, severity: warning }
            exp_annotations: { summary: 'sent > 0 is violated' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_intake_lag_seconds_bucket{le="5"}', values: 0+60x10 600x10 }
      - { series: 'eventsim_intake_lag_seconds_bucket{le="30"}', values: 0+60x21 }
      - { series: 'eventsim_intake_lag_seconds_bucket{le="+Inf"}', values: 0+60x21 }
    alert_rule_test:
      - { alertname: EventSimBehind, eval_time: 12m }
      - alertname: EventSimBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'The Tool is behind its adapters' }
  - interval: 1m
    input_series:
      - {
          series: 'eventsim_dropped_observations_total{system="shop",version="1",process="billing-1"}',
          values: 5x10 6+1x10,
        }
    alert_rule_test:
      - { alertname: EventSimObservationsDropped, eval_time: 10m }
      - alertname: EventSimObservationsDropped
        eval_time: 12m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', severity: warning }
            exp_annotations: { summary: 'Adapters of shop are dropping observations' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_dead_letters_total{reason="oversized"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: EventSimDeadLetters, eval_time: 10m }
      - alertname: EventSimDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: { reason: oversized, severity: warning }
            exp_annotations: { summary: 'The Tool gets messages that are oversized' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_broker_connected', values: 1x10 stale }
    alert_rule_test:
      - { alertname: EventSimBlind, eval_time: 12m }
      - alertname: EventSimBlind
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'The Tool is gone, or has no broker' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_behind_seconds', values: 0x10 60+60x10 }
    alert_rule_test:
      - { alertname: EventSimBehind, eval_time: 12m }
      - alertname: EventSimBehind
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'The Tool is behind its adapters' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_active{partition="1",instance="a"}', values: 1x20 }
      - { series: 'eventsim_active{partition="2",instance="b"}', values: 1x10 0x10 }
      - { series: 'eventsim_active{partition="2",instance="standby"}', values: 0x20 }
    alert_rule_test:
      - { alertname: EventSimNoActiveTool, eval_time: 12m }
      - alertname: EventSimNoActiveTool
        eval_time: 14m
        exp_alerts:
          - exp_labels: { partition: '2', severity: critical }
            exp_annotations: { summary: 'No Tool of partition 2 is taking observations' }
  - interval: 1m
    input_series:
      - { series: 'eventsim_takeovers_total', values: 1x10 2x10 3+1x10 }
    alert_rule_test:
      - { alertname: EventSimRepeatedTakeovers, eval_time: 20m }
      - alertname: EventSimRepeatedTakeovers
        eval_time: 27m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'The Tool keeps losing its connection, and reading its state again' }
  - interval: 1m
    input_series:
      - {
          series: 'eventsim_unheard_components{system="shop",version="1",component="shipping"}',
          values: 1x10,
        }
      - {
          series: 'eventsim_unheard_components{system="shop",version="1",component="billing"}',
          values: 1 stale,
        }
    alert_rule_test:
      - { alertname: EventSimComponentUnheard, eval_time: 1m }
      - alertname: EventSimComponentUnheard
        eval_time: 3m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', component: shipping, severity: warning }
            exp_annotations: { summary: 'No adapter of shipping has ever reported' }
  - interval: 1m
    input_series:
      - {
          series: 'eventsim_unreported_consumers{system="shop",version="1",queue="orders"}',
          values: _x10 2x10,
        }
    alert_rule_test:
      - { alertname: EventSimConsumersUnreported, eval_time: 11m }
      - alertname: EventSimConsumersUnreported
        eval_time: 13m
        exp_alerts:
          - exp_labels: { system: shop, version: '1', queue: orders, severity: warning }
            exp_annotations: { summary: 'The queue orders has consumers that no adapter reports' }
