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
              summary: Queue loop has had hot or looping keys for 15 minutes, 2 now.
              description: A run probably causes its own next event. The debug page lists the keys.

  # The kit's loops alert with no throttle, slowed or not, and also when one kind gives way to the other.
  - interval: 1m
    input_series:
      - {series: 'wakeq_looping_keys{name="loop",slowed="false"}', values: 1+0x9 0+0x20}
      - {series: 'wakeq_looping_keys{name="loop",slowed="true"}', values: 0+0x9 3+0x20}
      - {series: 'wakeq_hot_keys{name="loop"}', values: 0+0x30}
      - {series: 'wakeq_hot_runs_total{name="loop"}', values: 0+0x30}
      - {series: 'wakeq_looping_keys{name="brief",slowed="false"}', values: 1+0x5 0+0x24}
      - {series: 'wakeq_looping_keys{name="brief",slowed="true"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: WakeqHotLoop, eval_time: 14m}
      - alertname: WakeqHotLoop
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: loop, severity: warning}
            exp_annotations:
              summary: Queue loop has had hot or looping keys for 15 minutes, 3 now.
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

  # Blocked keys are no stall, but one key that could start and does not is.
  - interval: 1m
    input_series:
      - {series: 'wakeq_keys{name="paused",state="ready"}', values: 40+0x40}
      - {series: 'wakeq_blocked_keys{name="paused",cause="pause"}', values: 40+0x40}
      - {series: 'wakeq_runs_total{name="paused",trigger="add"}', values: 9+0x40}
      - {series: 'wakeq_keys{name="blocked",state="ready"}', values: 40+0x40}
      - {series: 'wakeq_blocked_keys{name="blocked",cause="group-pause"}', values: 30+0x40}
      - {series: 'wakeq_blocked_keys{name="blocked",cause="group-running"}', values: 10+0x40}
      - {series: 'wakeq_runs_total{name="blocked",trigger="add"}', values: 9+0x40}
      - {series: 'wakeq_keys{name="stuck",state="ready"}', values: 40+0x40}
      - {series: 'wakeq_blocked_keys{name="stuck",cause="group-pace"}', values: 39+0x20 0+0x19}
      - {series: 'wakeq_runs_total{name="stuck",trigger="add"}', values: 9+0x40}
      # A circuit breaker's group is paused, and then lets one run through, in turn.
      - {series: 'wakeq_blocked_keys{name="breaker",cause="group-pause"}', values: 5+0x15 0+0x4 5+0x19}
      - {series: 'wakeq_blocked_keys{name="breaker",cause="group-running"}', values: 0+0x15 4+0x4 0+0x19}
    alert_rule_test:
      - alertname: WakeqStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {name: stuck, severity: critical}
            exp_annotations:
              summary: Queue stuck has 1 ready keys and starts no run.
              description: Every worker is stuck or gone. The debug page lists the longest runs.
      - {alertname: WakeqGroupBlocked, eval_time: 29m}
      - alertname: WakeqGroupBlocked
        eval_time: 35m
        exp_alerts:
          - exp_labels: {name: blocked, severity: warning}
            exp_annotations:
              summary: Queue blocked has had keys in blocked groups for 30 minutes, 40 now.
              description: A tenant is paused, slow or over its rate, and the others go on. The debug page lists the groups.
          - exp_labels: {name: breaker, severity: warning}
            exp_annotations:
              summary: Queue breaker has had keys in blocked groups for 30 minutes, 5 now.
              description: A tenant is paused, slow or over its rate, and the others go on. The debug page lists the groups.

  # Slow keys that wait for room are no stall, though no run starts. A quick key that waits too is.
  - interval: 1m
    input_series:
      - {series: 'wakeq_keys{name="slow",state="ready"}', values: 40+0x20}
      - {series: 'wakeq_blocked_keys{name="slow",cause="slow"}', values: 40+0x20}
      - {series: 'wakeq_runs_total{name="slow",trigger="add"}', values: 9+0x20}
      - {series: 'wakeq_keys{name="stuck",state="ready"}', values: 40+0x20}
      - {series: 'wakeq_blocked_keys{name="stuck",cause="slow"}', values: 38+0x5 0+0x1 38+0x12}
      - {series: 'wakeq_runs_total{name="stuck",trigger="add"}', values: 9+0x20}
    alert_rule_test:
      - {alertname: WakeqSlowWorkAtLimit, eval_time: 14m}
      - {alertname: WakeqGroupBlocked, eval_time: 20m}
      - alertname: WakeqSlowWorkAtLimit
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: slow, severity: warning}
            exp_annotations:
              summary: Queue slow has had keys waiting for room for a slow run for 15 minutes, 40 now.
              description: Something hangs, or slow work needs more workers. The debug page lists the longest runs.
      - alertname: WakeqStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: stuck, severity: critical}
            exp_annotations:
              summary: Queue stuck has 2 ready keys and starts no run.
              description: Every worker is stuck or gone. The debug page lists the longest runs.

  # A standby beside a leader is silent. Two standbys are not.
  - interval: 1m
    input_series:
      - {series: 'wakeq_blocked_keys{job="led",instance="a",name="q",cause="pause"}', values: 0+0x20}
      - {series: 'wakeq_blocked_keys{job="led",instance="b",name="q",cause="pause"}', values: 40+0x20}
      - {series: 'wakeq_blocked_keys{job="unled",instance="a",name="q",cause="pause"}', values: 7+0x20}
      - {series: 'wakeq_blocked_keys{job="unled",instance="b",name="q",cause="pause"}', values: 40+0x20}
    alert_rule_test:
      - {alertname: WakeqPausedEverywhere, eval_time: 14m}
      - alertname: WakeqPausedEverywhere
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: unled, name: q, severity: warning}
            exp_annotations:
              summary: No replica has worked on the queue, or held the lease, q for 15 minutes.
              description: No replica holds the lease, or a Pause had no Resume.

  # With no warm-up, replicas that are not elected have only the elector's series. A hand-over is silent.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="led",instance="a",name="lock"}', values: 1+0x9 0+0x10}
      - {series: 'leader_election_master_status{job="led",instance="b",name="lock"}', values: 0+0x11 1+0x8}
      - {series: 'leader_election_master_status{job="unled",instance="a",name="lock"}', values: 0+0x20}
      - {series: 'leader_election_master_status{job="unled",instance="b",name="lock"}', values: 0+0x20}
    alert_rule_test:
      - {alertname: WakeqPausedEverywhere, eval_time: 14m}
      - alertname: WakeqPausedEverywhere
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: unled, name: lock, severity: warning}
            exp_annotations:
              summary: No replica has worked on the queue, or held the lease, lock for 15 minutes.
              description: No replica holds the lease, or a Pause had no Resume.
