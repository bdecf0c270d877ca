groups:
  - name: eventsim
    rules:
      - alert: EventSimEventsLost
        expr: sum by (system, version, instance) (eventsim_standing_losses) > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.system }} is losing events'
          list: >-
            http://{{ $labels.instance }}/systems/{{ $labels.system | urlquery | reReplaceAll "[+]" "%20" }}/{{
            $labels.version | urlquery | reReplaceAll "[+]" "%20" }}/lifecycles?outcome=lost
      - alert: EventSimUnknownRising
        expr: sum by (system, version, instance) (eventsim_standing_unknowns) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Events of {{ $labels.system }} are stuck, or cannot be accounted for'
          list: >-
            http://{{ $labels.instance }}/systems/{{ $labels.system | urlquery | reReplaceAll "[+]" "%20" }}/{{
            $labels.version | urlquery | reReplaceAll "[+]" "%20" }}/lifecycles?outcome=unknown
      - alert: EventSimEndsGuessed
        expr: sum by (system, version) (delta(eventsim_guessed_lifecycles[10m])) > 0
        labels: { severity: warning }
        annotations:
          { summary: 'The Tool has no scenario for {{ $labels.system }}, and would miss a total loss' }
      - alert: EventSimComponentDown
        expr: sum by (system, version, component) (eventsim_instances) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.component }} has no live instance' }
      - alert: EventSimConstraintViolated
        expr: max by (system, version, constraint) (eventsim_constraint_violated or eventsim_elements_in_violation) > 0
        labels: { severity: warning }
        annotations: { summary: '{{ $labels.constraint }} is violated' }
      - alert: EventSimBehind
        expr: >-
          max(eventsim_behind_seconds) > 5 or
          histogram_quantile(0.9, sum by (le) (rate(eventsim_intake_lag_seconds_bucket[5m]))) > 5
        for: 5m
        labels: { severity: warning }
        annotations: { summary: 'The Tool is behind its adapters' }
      - alert: EventSimNoActiveTool
        expr: max by (partition) (eventsim_active) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: 'No Tool of partition {{ $labels.partition }} is taking observations' }
      - alert: EventSimRepeatedTakeovers
        expr: sum(increase(eventsim_takeovers_total[15m])) > 3
        labels: { severity: warning }
        annotations: { summary: 'The Tool keeps losing its connection, and reading its state again' }
      - alert: EventSimComponentUnheard
        expr: max by (system, version, component) (eventsim_unheard_components) > 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'No adapter of {{ $labels.component }} has ever reported' }
      - alert: EventSimConsumersUnreported
        expr: max by (system, version, queue) (eventsim_unreported_consumers) > 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'The queue {{ $labels.queue }} has consumers that no adapter reports' }
      - alert: EventSimObservationsDropped
        expr: sum by (system, version) (increase(eventsim_dropped_observations_total[5m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'Adapters of {{ $labels.system }} are dropping observations' }
      - alert: EventSimDeadLetters
        expr: sum by (reason) (increase(eventsim_dead_letters_total[5m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'The Tool gets messages that are {{ $labels.reason }}' }
      - alert: EventSimBlind
        expr: min(eventsim_broker_connected) == 0 or absent(eventsim_broker_connected)
        for: 2m
        labels: { severity: critical }
        annotations: { summary: 'The Tool is gone, or has no broker' }
