# For `promtool test rules`: each alert is silent on a healthy system, and fires on its own fault.
rule_files: [../../deploy/observability/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy system, with one api cut off and old dead letters
    interval: 1m
    input_series:
      - {series: 'kernelfeed_server_up{server="redis", instance="a"}', values: 1+0x90}
      - {series: 'kernelfeed_server_up{server="redis", instance="b"}', values: 0+0x90}
      - {series: 'kernelfeed_service_copies{name="ranker"}', values: 1+0x90}
      - {series: 'kernelfeed_queue_oldest_seconds{queue="ranking"}', values: 2+0x90}
      - {series: kernelfeed_dead_letters, values: 3+0x90}
      - {series: 'kernelfeed_source_failing{source="sol-execbench"}', values: 0+0x70 1+0x19}
      - {series: 'kernelfeed_source_last_success_timestamp_seconds{source="sol-execbench"}', values: 0+60x90}
      - {series: 'kernelfeed_reruns_oldest_seconds{state="running"}', values: 0+60x90}
      - {series: 'kernelfeed_reruns_ended_total{outcome="failed"}', values: 2+0x90}
      - {series: 'kernelfeed_reruns_ended_total{outcome="incorrect"}', values: 0+1x90}
      - {series: kernelfeed_webhook_lag, values: 0+0x80 50000+0x9}
      - {series: 'http_server_request_duration_seconds_count{job="kernelfeed", http_response_status_code="404"}', values: 0+100x90}
      - {series: 'http_server_request_duration_seconds_count{job="kernelfeed", http_response_status_code="500"}', values: 0+1x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}

  - name: every fault at once
    interval: 1m
    input_series:
      - {series: 'kernelfeed_server_up{server="redis"}', values: 0+0x90}
      - {series: 'kernelfeed_service_copies{name="ranker"}', values: 0+0x90}
      - {series: 'kernelfeed_queue_oldest_seconds{queue="ranking"}', values: 0+60x90}
      - {series: kernelfeed_dead_letters, values: 3+0x80 4+0x9}
      - {series: 'kernelfeed_source_failing{source="sol-execbench"}', values: 1+0x90}
      - {series: 'kernelfeed_source_last_success_timestamp_seconds{source="sol-execbench"}', values: -20000+0x90}
      - {series: 'kernelfeed_reruns_oldest_seconds{state="queued"}', values: 0+60x90}
      - {series: 'kernelfeed_reruns_ended_total{outcome="failed"}', values: 0+0x80 1+0x9}
      - {series: kernelfeed_webhook_lag, values: 0+100x90}
      - {series: 'http_server_request_duration_seconds_count{job="kernelfeed", http_response_status_code="200"}', values: 0+100x90}
      - {series: 'http_server_request_duration_seconds_count{job="kernelfeed", http_response_status_code="503"}', values: 0+10x90}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing", alertname!="KernelfeedApiDown"})
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 10}]

  - name: no api
    interval: 1m
    input_series:
      - {series: 'kernelfeed_server_up{server="redis"}', values: 1+0x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="KernelfeedApiDown"}', value: 1}]
