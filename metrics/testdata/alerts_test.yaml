# promtool test rules metrics/testdata/alerts_test.yaml
rule_files:
  - ../alerts.yaml

tests:
  # A loop alerts. One burst does not, however long its bucket takes to fill.
  - interval: 1m
    input_series:
      - {series: 'wakeq_hot_keys{name="loop"}', values: 2+0x30}
      - {series: 'wakeq_hot_runs_total{name="loop"}', values: 0+4x30}
      - {series: 'wakeq_hot_keys{name="burst"}', values: 1+0x30}
      - {series: 'wakeq_hot_runs_total{name="burst"}', values: 0 3+0x29}
    alert_rule_test:
      - {alertname: WakeqHotLoop, eval_time: 14m}
      - alertname: WakeqHotLoop
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: loop, severity: warning}
            exp_annotations:
              summary: Queue loop has had hot keys for 15 minutes, 2 now.
              description: A run probably causes its own next event. The debug page lists the keys.

  # Two late deadlines in a hundred alert. One in a thousand does not, nor does silence.
  - interval: 1m
    input_series:
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="late",le="30"}', values: 0+98x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="late",le="100"}', values: 0+100x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="late",le="+Inf"}', values: 0+100x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="fine",le="30"}', values: 0+999x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="fine",le="100"}', values: 0+1000x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="fine",le="+Inf"}', values: 0+1000x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="quiet",le="30"}', values: 0+0x20}
      - {series: 'wakeq_deadline_lateness_seconds_bucket{name="quiet",le="+Inf"}', values: 7+0x20}
    alert_rule_test:
      - {alertname: WakeqLateDeadlines, eval_time: 9m}
      - alertname: WakeqLateDeadlines
        eval_time: 15m
        exp_alerts:
          - exp_labels: {name: late, severity: warning}
            exp_annotations:
              summary: Queue late serves over 1% of its deadlines more than 30s late.
              description: There are too few workers, runs are slow, or the pace is too low.

  # Ready keys and no runs alert. A backlog that moves does not, nor keys that only wait.
  - interval: 1m
    input_series:
      - {series: 'wakeq_keys{name="stuck",state="ready"}', values: 40+0x20}
      - {series: 'wakeq_runs_total{name="stuck",trigger="add"}', values: 0 9+0x19}
      - {series: 'wakeq_keys{name="busy",state="ready"}', values: 40+0x20}
      - {series: 'wakeq_runs_total{name="busy",trigger="add"}', values: 9+0x20}
      - {series: 'wakeq_runs_total{name="busy",trigger="resync"}', values: 0+1x20}
      - {series: 'wakeq_keys{name="idle",state="ready"}', values: 0+0x20}
      - {series: 'wakeq_keys{name="idle",state="waiting"}', values: 40+0x20}
      - {series: 'wakeq_runs_total{name="idle",trigger="add"}', values: 9+0x20}
    alert_rule_test:
      - {alertname: WakeqStalled, eval_time: 8m}
      - alertname: WakeqStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {name: stuck, severity: critical}
            exp_annotations:
              summary: Queue stuck has 40 ready keys and starts no run.
              description: Every worker is stuck or gone. The debug page lists the longest runs.
