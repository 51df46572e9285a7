# promtool test rules alerts.test.yml
# A sample a minute. Each alert is quiet at one moment and firing at another.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: StreamerDown
    interval: 1m
    input_series:
      - series: up{instance="a",job="streamer"}
        values: 1x10 0x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerDown",alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerDown",alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerNotReady
    interval: 1m
    input_series:
      - series: streamer_ready{instance="a",job="streamer"}
        values: 0x2 1x7 0x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerNotReady",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerNotReady",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerOutputBlocked
    interval: 1m
    input_series:
      - series: streamer_output_blocked{instance="a",job="streamer"}
        values: 0x10 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerOutputBlocked",alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerOutputBlocked",alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerStalled
    interval: 1m
    input_series:
      - series: streamer_consumer_lag{instance="a",job="streamer",partition="0"}
        values: 5x40
      - series: streamer_graphs_total{instance="a",job="streamer",outcome="ok"}
        values: 0+60x15 900x25
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerStalled",alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerStalled",alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerFallingBehind
    interval: 1m
    input_series:
      - series: streamer_consumer_lag{instance="a",job="streamer",partition="0"}
        values: 90000-1000x20 70000+5000x30
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerFallingBehind",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerFallingBehind",alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerRecordsExpired
    interval: 1m
    input_series:
      - series: streamer_records_expired_total{instance="a",job="streamer"}
        values: 25x100
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerRecordsExpired",alertstate="firing"})
        eval_time: 90m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerRecordsExpired",alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerManyRefusals
    interval: 1m
    input_series:
      - series: streamer_graphs_total{instance="a",job="streamer",outcome="ok"}
        values: 0+1000x40
      - series: streamer_graphs_total{instance="a",job="streamer",outcome="error"}
        values: 0+10x15 250+100x24
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerManyRefusals",alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerManyRefusals",alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerSlow
    interval: 1m
    input_series:
      - series: streamer_latency_seconds_bucket{instance="a",job="streamer",le="1.0"}
        values: 0+1000x20 20900+900x29
      - series: streamer_latency_seconds_bucket{instance="a",job="streamer",le="5.0"}
        values: 0+1000x50
      - series: streamer_latency_seconds_bucket{instance="a",job="streamer",le="+Inf"}
        values: 0+1000x50
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerSlow",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerSlow",alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerWorkersFailing
    interval: 1m
    input_series:
      - series: streamer_worker_failures_total{instance="a",job="streamer",cause="crash"}
        values: 0x5 1x20 6x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerWorkersFailing",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerWorkersFailing",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerModelRejected
    interval: 1m
    input_series:
      - series: streamer_model_rejected{instance="a",job="streamer"}
        values: 0x10 1x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerModelRejected",alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerModelRejected",alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerOutOfDomain
    interval: 1m
    input_series:
      - series: streamer_confidence_count{instance="a",job="streamer"}
        values: 0+100x140
      - series: streamer_out_of_domain_total{instance="a",job="streamer"}
        values: 0+5x60 360+60x79
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerOutOfDomain",alertstate="firing"})
        eval_time: 60m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerOutOfDomain",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: "{}", value: 1}]

  - name: StreamerMemoryHigh
    interval: 1m
    input_series:
      - series: streamer_memory_limit_bytes{instance="a",job="streamer"}
        values: 1000x30
      - series: streamer_memory_bytes{instance="a",job="streamer"}
        values: 500x10 950x19
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamerMemoryHigh",alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertname="StreamerMemoryHigh",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 1}]
