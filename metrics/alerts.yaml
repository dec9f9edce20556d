# Prometheus alert rules for the series of package metrics. The thresholds suit a
# controller whose deadlines are minutes apart; change them to suit yours.
groups:
  - name: wakeq
    rules:
      # One burst leaves a key hot until its bucket is full, so runs must go on too. The kit
      # counts looping keys by itself, with no Throttle.
      - alert: WakeqHotLoop
        expr: |
          sum without (slowed) (wakeq_looping_keys) > 0
          or (wakeq_hot_keys > 0 and rate(wakeq_hot_runs_total[10m]) > 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.name }} has had hot or looping keys for 15 minutes, {{ $value }} now."
          description: A run probably causes its own next event. The debug page lists the keys.

      # The series leaves out time behind a pause or a gate, which is meant.
      - alert: WakeqLateDeadlines
        expr: histogram_quantile(0.99, rate(wakeq_deadline_lateness_seconds_bucket[5m])) > 30
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.name }} serves over 1% of its deadlines more than 30s late."
          description: There are too few workers, runs are slow, or the pace is too low.

      # Lateness is measured when a run starts, so it is silent if none does. Blocked keys
      # are not waiting for a worker, and have the alerts below.
      - alert: WakeqStalled
        expr: |
          (
            sum without (state) (wakeq_keys{state="ready"}) - sum without (cause) (wakeq_blocked_keys)
            or sum without (state) (wakeq_keys{state="ready"})
          ) > 0
          and sum without (trigger) (rate(wakeq_runs_total[5m])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Queue {{ $labels.name }} has {{ $value }} ready keys and starts no run."
          description: Every worker is stuck or gone. The debug page lists the longest runs.

      # A limit that smooths a burst is doing its job. One that never lets up is not.
      - alert: WakeqGroupBlocked
        expr: sum without (cause) (wakeq_blocked_keys{cause=~"group-.+"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.name }} has had keys in blocked groups for 30 minutes, {{ $value }} now."
          description: A tenant is paused, slow or over its rate, and the others go on. The debug page lists the groups.

      # The further workers still serve quick keys, so this is no stall.
      - alert: WakeqSlowWorkAtLimit
        expr: sum without (cause) (wakeq_blocked_keys{cause="slow"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.name }} has had keys waiting for room for a slow run for 15 minutes, {{ $value }} now."
          description: Something hangs, or slow work needs more workers. The debug page lists the longest runs.

      # A replica without the lease is meant to be paused, but some replica must not be. Without a
      # warm-up it has no queue and so no series of wakeq's, and the elector's own series tells instead.
      - alert: WakeqPausedEverywhere
        expr: |
          min by (cluster, namespace, job, name) (wakeq_blocked_keys{cause="pause"}) > 0
          or max by (cluster, namespace, job, name) (leader_election_master_status) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "No replica has worked on the queue, or held the lease, {{ $labels.name }} for 15 minutes."
          description: No replica holds the lease, or a Pause had no Resume.
