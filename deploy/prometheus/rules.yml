# For one reviewpulse. No rule depends on a job's name, so they work under any scrape configuration.
groups:
  - name: reviewpulse
    rules:
      - alert: ReviewpulseNoConsumer
        expr: absent(reviewpulse_healthy)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No consumer answers, so the rates are going stale.

      - alert: ReviewpulseUnhealthy
        expr: min(reviewpulse_healthy) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A consumer is unhealthy. Its /healthz and its log say why.

      # A backfill has a large lag too, but that one shrinks.
      - alert: ReviewpulseFallingBehind
        expr: >-
          sum(max by (partition) (reviewpulse_lag_records)) > 10000
          and deriv(sum(max by (partition) (reviewpulse_lag_records))[10m:]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} records are waiting, and the backlog isn't shrinking."

      - alert: ReviewpulseDeadLetters
        expr: >-
          sum(increase(reviewpulse_dead_letters_total[1h]))
          > 10 + 0.01 * sum(increase(reviewpulse_records_total[1h]))
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the last hour's records weren't valid reviews. Run: reviewpulse dead-letters"

      - alert: ReviewpulseKeepsRecovering
        expr: max(increase(reviewpulse_recoveries_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: A consumer keeps losing Kafka or Redis and starting again from its checkpoints.

      - alert: ReviewpulseLowAccuracy
        expr: >-
          sum(increase(reviewpulse_agreeing_total[1d])) / sum(increase(reviewpulse_rated_total[1d])) < 0.85
          and sum(increase(reviewpulse_rated_total[1d])) > 200
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the last day's scores agree with their stars.

      - alert: ReviewpulseModelRefused
        expr: max(reviewpulse_model_refused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The registry's current model can't be loaded, so an older one is serving.

      - alert: ReviewpulseModelsDiffer
        expr: count(count by (version) (reviewpulse_model_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Consumers are scoring with different models.

  # This group needs kube-state-metrics, and is silent without it.
  - name: reviewpulse-kubernetes
    rules:
      - alert: ReviewpulseRetrainingOverdue
        expr: >-
          time() - (
            max(kube_cronjob_status_last_successful_time{cronjob="reviewpulse-retrain"})
            or max(kube_cronjob_created{cronjob="reviewpulse-retrain"})
          ) > 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: For two days, retraining has failed or made only worse models. Its log says which.
