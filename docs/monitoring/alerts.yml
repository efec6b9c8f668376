groups:
  - name: leapstat
    rules:
      # The gauge leaves out inbound breakers and those for each key, which show by opening or refusing.
      - alert: LeapstatBreakerOpen
        expr: |
          sum by (job, instance, resource) (leapstat_breakers{state!="closed"}) > 0
          or sum by (job, instance, resource) (rate(leapstat_breaker_openings_total[2m])) > 0
          or sum by (job, instance, resource) (rate(leapstat_refused_total{reason="breaker"}[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A breaker of {{ $labels.resource }} is open on {{ $labels.instance }}."

      # It looks back a day, so that a restart does not make a rule that is seldom met seem mistyped.
      - alert: LeapstatRuleMeetsNoCall
        expr: |
          max by (job, rule) (max_over_time(leapstat_rule_judged_total[1d])) == 0
          and on (job, rule) leapstat_rule_judged_total
          and on (job) sum by (job) (rate(leapstat_passed_total[1h])) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "The rule {{ $labels.rule }} of {{ $labels.job }} has judged no call, and may be mistyped."

      - alert: LeapstatTableFull
        expr: leapstat_recent_overflow_calls > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The table of {{ $labels.table }} is full on {{ $labels.instance }}."

      - alert: LeapstatFleetLocal
        expr: leapstat_fleet_local == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has fallen back to its local limits."
