rule_files: [../../docs/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a breaker that stays in trouble fires, whatever its kind, and a brief one does not
    interval: 1m
    input_series:
      - { series: 'leapstat_breakers{job="j", instance="a", resource="bank", state="open"}', values: 1 1 0 1 1 0 1 0x9 }
      - { series: 'leapstat_breakers{job="j", instance="a", resource="bank", state="half_open"}', values: 0 0 1 0 0 1 0x9 }
      - { series: 'leapstat_breakers{job="j", instance="a", resource="well", state="closed"}', values: 1x15 }
      - { series: 'leapstat_breaker_openings_total{job="j", instance="a", resource="inbound"}', values: 0+5x6 30x9 }
      - { series: 'leapstat_breaker_openings_total{job="j", instance="a", resource="brief"}', values: 0 0 0 1x12 }
      - { series: 'leapstat_refused_total{job="j", instance="a", resource="keyed", reason="breaker"}', values: 0+9x6 54x9 }
      - { series: 'leapstat_refused_total{job="j", instance="a", resource="well", reason="rate"}', values: 0+9x15 }
    alert_rule_test:
      - { eval_time: 4m, alertname: LeapstatBreakerOpen }
      - eval_time: 6m
        alertname: LeapstatBreakerOpen
        exp_alerts:
          - exp_labels: { severity: warning, job: j, instance: a, resource: bank }
            exp_annotations: { summary: A breaker of bank is open on a. }
          - exp_labels: { severity: warning, job: j, instance: a, resource: inbound }
            exp_annotations: { summary: A breaker of inbound is open on a. }
          - exp_labels: { severity: warning, job: j, instance: a, resource: keyed }
            exp_annotations: { summary: A breaker of keyed is open on a. }
      - { eval_time: 9m, alertname: LeapstatBreakerOpen }

  - name: only a rule that is in force, and has met none of a busy job's calls, fires
    interval: 1m
    input_series:
      - { series: 'leapstat_passed_total{job="j", instance="a", resource="r"}', values: 0+60x90 }
      - { series: 'leapstat_rule_judged_total{job="j", instance="a", rule="typo"}', values: 0x90 }
      - { series: 'leapstat_rule_judged_total{job="j", instance="a", rule="removed"}', values: 0x10 stale }
      - { series: 'leapstat_rule_judged_total{job="j", instance="a", rule="restarted"}', values: 3 0x90 }
      - { series: 'leapstat_rule_judged_total{job="j", instance="a", rule="elsewhere"}', values: 0x90 }
      - { series: 'leapstat_rule_judged_total{job="j", instance="b", rule="elsewhere"}', values: 1x90 }
      - { series: 'leapstat_passed_total{job="idle", instance="c", resource="r"}', values: 0x90 }
      - { series: 'leapstat_rule_judged_total{job="idle", instance="c", rule="any"}', values: 0x90 }
    alert_rule_test:
      - { eval_time: 50m, alertname: LeapstatRuleMeetsNoCall }
      - eval_time: 70m
        alertname: LeapstatRuleMeetsNoCall
        exp_alerts:
          - exp_labels: { severity: info, job: j, rule: typo }
            exp_annotations: { summary: "The rule typo of j has judged no call, and may be mistyped." }

  - name: a full table and a local fleet fire while they last
    interval: 1m
    input_series:
      - { series: 'leapstat_recent_overflow_calls{instance="a", table="keys"}', values: 7x6 0x5 }
      - { series: 'leapstat_recent_overflow_calls{instance="a", table="origins"}', values: 0x11 }
      - { series: 'leapstat_fleet_local{instance="a"}', values: 1x6 0x5 }
      - { series: 'leapstat_fleet_local{instance="b"}', values: 0x11 }
    alert_rule_test:
      - { eval_time: 1m, alertname: LeapstatTableFull }
      - { eval_time: 1m, alertname: LeapstatFleetLocal }
      - eval_time: 6m
        alertname: LeapstatTableFull
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, table: keys }
            exp_annotations: { summary: The table of keys is full on a. }
      - eval_time: 6m
        alertname: LeapstatFleetLocal
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: a has fallen back to its local limits. }
      - { eval_time: 8m, alertname: LeapstatTableFull }
      - { eval_time: 8m, alertname: LeapstatFleetLocal }
