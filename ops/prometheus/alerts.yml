# Each alert has an entry of its name in docs/runbook.md, and a test in alerts.test.yml.
groups:
  - name: streamer
    rules:
      - alert: StreamerDown
        expr: up{job="streamer"} == 0 or absent(up{job="streamer"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An instance does not answer Prometheus, or there is none.
          runbook: docs/runbook.md#streamerdown

      - alert: StreamerNotReady
        expr: streamer_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An instance has no model in service or cannot use the cluster.
          runbook: docs/runbook.md#streamernotready

      - alert: StreamerOutputBlocked
        expr: streamer_output_blocked == 1 or increase(streamer_write_failures_total[1m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Results are not being written, so nothing is committed.
          runbook: docs/runbook.md#streameroutputblocked

      - alert: StreamerStalled
        expr: >-
          sum by (job, instance) (streamer_consumer_lag) > 0
          and sum by (job, instance) (rate(streamer_graphs_total[5m])) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Records are waiting and none is being answered.
          runbook: docs/runbook.md#streamerstalled

      - alert: StreamerFallingBehind
        expr: >-
          sum by (job) (streamer_consumer_lag) > 10000
          and sum by (job) (deriv(streamer_consumer_lag[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Records arrive faster than they are answered.
          runbook: docs/runbook.md#streamerfallingbehind

      # The second half catches a loss that is found at start, before the first scrape.
      - alert: StreamerRecordsExpired
        expr: >-
          increase(streamer_records_expired_total[1h]) > 0
          or (streamer_records_expired_total > 0 unless streamer_records_expired_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: Retention deleted records before they were answered.
          runbook: docs/runbook.md#streamerrecordsexpired

      - alert: StreamerManyRefusals
        expr: >-
          sum by (job) (rate(streamer_graphs_total{outcome="error"}[5m]))
          / sum by (job) (rate(streamer_graphs_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of records are refused.
          runbook: docs/runbook.md#streamermanyrefusals

      - alert: StreamerSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(streamer_latency_seconds_bucket[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of records take over a second.
          runbook: docs/runbook.md#streamerslow

      - alert: StreamerWorkersFailing
        expr: sum by (job, instance) (increase(streamer_worker_failures_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Worker processes keep dying or hanging.
          runbook: docs/runbook.md#streamerworkersfailing

      - alert: StreamerModelRejected
        expr: streamer_model_rejected == 1
        labels: {severity: warning}
        annotations:
          summary: The model file was refused; the old model is still serving.
          runbook: docs/runbook.md#streamermodelrejected

      - alert: StreamerOutOfDomain
        expr: >-
          sum by (job) (rate(streamer_out_of_domain_total[30m]))
          / sum by (job) (rate(streamer_confidence_count[30m])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the graphs are unlike the training data.
          runbook: docs/runbook.md#streameroutofdomain

      - alert: StreamerMemoryHigh
        expr: streamer_memory_bytes / streamer_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An instance is close to its memory limit.
          runbook: docs/runbook.md#streamermemoryhigh
