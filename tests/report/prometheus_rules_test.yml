# For `promtool test rules`, whose clock starts at 0.
rule_files: [../../examples/prometheus-rules.yml]
evaluation_interval: 5m

tests:
  - name: a healthy cluster that reports raises nothing
    interval: 5m
    input_series:
      - {series: 'zonefix_zone_down{cluster="prod", zone="eastus2-1"}', values: 0x60}
      - {series: 'zonefix_objectives_missed{cluster="prod", zone="eastus2-1"}', values: 0x60}
      - {series: 'zonefix_report_timestamp_seconds{cluster="prod"}', values: 0+300x60}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[5h])", eval_time: 5h, exp_samples: []}

  - name: a zone that is down fires at once, and resolves
    interval: 5m
    input_series:
      - {series: 'zonefix_zone_down{cluster="prod", zone="eastus2-1", job="zonefix"}', values: 0 1 0}
      - {series: 'zonefix_zone_down{cluster="prod", zone="eastus2-2", job="zonefix"}', values: 0 0 0}
    alert_rule_test:
      - alertname: ZonefixZoneDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: prod, zone: eastus2-1}
            exp_annotations:
              summary: eastus2-1 is down in prod
              description: Run zonefix explain, and then zonefix shift for that zone.
      - {alertname: ZonefixZoneDown, eval_time: 10m, exp_alerts: []}

  - name: a zone that may be down has an alert of its own
    interval: 5m
    input_series:
      - {series: 'zonefix_zone_down{cluster="prod", zone="eastus2-1"}', values: 0 NaN 1 0}
    alert_rule_test:
      - alertname: ZonefixZoneInDoubt
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: prod, zone: eastus2-1}
            exp_annotations:
              summary: eastus2-1 may be down in prod
              description: Check that zone's nodes, and Azure Service Health.
      - {alertname: ZonefixZoneDown, eval_time: 5m, exp_alerts: []}
      - {alertname: ZonefixZoneInDoubt, eval_time: 10m, exp_alerts: []}
      - {alertname: ZonefixZoneInDoubt, eval_time: 15m, exp_alerts: []}

  - name: if the gateway is lost, an alert lasts until the one for a stale report has fired
    interval: 5m
    input_series:
      - {series: 'zonefix_zone_down{cluster="prod", zone="eastus2-1"}', values: 1x12 stale}
      - {series: 'zonefix_zone_down{cluster="prod", zone="eastus2-2"}', values: _x12 NaN stale}
      - {series: 'zonefix_objectives_missed{cluster="prod", zone="eastus2-1"}', values: 2x12 stale}
      - {series: 'zonefix_report_timestamp_seconds{cluster="prod"}', values: 0+300x12 stale}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples: [{labels: "{}", value: 3}]
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 3h5m
        exp_samples: [{labels: "{}", value: 4}]
      - expr: count by (alertname) (ALERTS)
        eval_time: 4h5m
        exp_samples: [{labels: '{alertname="ZonefixReportStale"}', value: 1}]

  - name: a 0 from a second gateway doesn't hide an unknown
    interval: 5m
    input_series:
      - {series: 'zonefix_objectives_missed{cluster="prod", zone="eastus2-1", pod="a"}', values: 0x10}
      - series: 'zonefix_objectives_missed{cluster="prod", zone="eastus2-1", pod="b"}'
        values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{alertname="ZonefixObjectiveMissed"}', value: 1}]

  - name: a miss fires if it lasts or is unknown, but not from one report
    interval: 5m
    input_series:
      - {series: 'zonefix_objectives_missed{cluster="lasting", zone="eastus2-1"}', values: 2x11 0x5}
      - {series: 'zonefix_objectives_missed{cluster="passing", zone="eastus2-1"}', values: 2x5 0x11}
      - series: 'zonefix_objectives_missed{cluster="unknown", zone="eastus2-1"}'
        values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN 0x5
    alert_rule_test:
      - {alertname: ZonefixObjectiveMissed, eval_time: 25m, exp_alerts: []}
      - alertname: ZonefixObjectiveMissed
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: lasting, zone: eastus2-1}
            exp_annotations:
              summary: Workloads in lasting may miss their objectives if eastus2-1 fails
              description: Run zonefix plan.
          - exp_labels: {severity: warning, cluster: unknown, zone: eastus2-1}
            exp_annotations:
              summary: Workloads in unknown may miss their objectives if eastus2-1 fails
              description: Run zonefix plan.
      - {alertname: ZonefixObjectiveMissed, eval_time: 60m, exp_alerts: []}

  - name: a report is stale if it stays the same, disappears, or is incomplete
    interval: 5m
    input_series:
      - {series: 'zonefix_report_timestamp_seconds{cluster="fresh"}', values: 0+300x40}
      - {series: 'zonefix_report_timestamp_seconds{cluster="same"}', values: 0+300x6 1800x33 12300}
      - {series: 'zonefix_report_timestamp_seconds{cluster="gone"}', values: 0+300x6 _x34 12300}
      - {series: 'zonefix_report_timestamp_seconds{cluster="incomplete"}', values: 0+300x6 0x33 12300}
    alert_rule_test:
      - {alertname: ZonefixReportStale, eval_time: 2h30m, exp_alerts: []}
      - alertname: ZonefixReportStale
        eval_time: 2h35m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: same}
            exp_annotations:
              summary: same has had no complete zonefix report for two hours
              description: Read the scheduled job's log.
          - exp_labels: {severity: warning, cluster: gone}
            exp_annotations:
              summary: gone has had no complete zonefix report for two hours
              description: Read the scheduled job's log.
          - exp_labels: {severity: warning, cluster: incomplete}
            exp_annotations:
              summary: incomplete has had no complete zonefix report for two hours
              description: Read the scheduled job's log.
      - {alertname: ZonefixReportStale, eval_time: 3h25m, exp_alerts: []}

  - name: metrics that never arrive are missed
    interval: 5m
    input_series:
      - {series: 'zonefix_report_timestamp_seconds{cluster="late"}', values: _x30 9000}
    alert_rule_test:
      - {alertname: ZonefixReportAbsent, eval_time: 1h, exp_alerts: []}
      - alertname: ZonefixReportAbsent
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No cluster delivers a zonefix report
              description: Check the scheduled job, and that Prometheus scrapes its metrics.
      - {alertname: ZonefixReportAbsent, eval_time: 2h30m, exp_alerts: []}
