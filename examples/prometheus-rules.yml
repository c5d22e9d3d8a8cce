# Prometheus alerts on the metrics of `zonefix report -o prometheus`. docs/operate.md says how to deliver those.
# Name this file in rule_files, or make its groups the spec of a PrometheusRule.
groups:
  - name: zonefix
    rules:
      # A series that vanishes is no recovery. Its last value stands until ZonefixReportStale has fired.
      - alert: ZonefixZoneDown
        expr: max by (cluster, zone) (last_over_time(zonefix_zone_down[3h]) == 1)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.zone }} is down in {{ $labels.cluster }}"
          description: Run zonefix explain, and then zonefix shift for that zone.

      - alert: ZonefixZoneInDoubt
        # Only NaN is neither 0 nor 1.
        expr: max by (cluster, zone) (last_over_time(zonefix_zone_down[3h]) != 0 != 1)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.zone }} may be down in {{ $labels.cluster }}"
          description: Check that zone's nodes, and Azure Service Health.

      - alert: ZonefixObjectiveMissed
        # Not "> 0", which would pass over NaN: a report that can't rule out a miss.
        expr: max by (cluster, zone) (last_over_time(zonefix_objectives_missed[3h]) != 0)
        for: 45m # Two half-hourly reports, so that one taken during a rollout raises nothing.
        labels:
          severity: warning
        annotations:
          summary: "Workloads in {{ $labels.cluster }} may miss their objectives if {{ $labels.zone }} fails"
          description: Run zonefix plan.

      - alert: ZonefixReportStale
        # The range remembers a cluster whose series have gone. An incomplete report has the time 0.
        expr: time() - max by (cluster) (max_over_time(zonefix_report_timestamp_seconds[2d])) > 2 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cluster }} has had no complete zonefix report for two hours"
          description: Read the scheduled job's log.

      - alert: ZonefixReportAbsent
        expr: absent_over_time(zonefix_report_timestamp_seconds[2d])
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: No cluster delivers a zonefix report
          description: Check the scheduled job, and that Prometheus scrapes its metrics.
