# docs/operations.md says what to do about each. Every copy of the api reports the whole system's
# gauges, hence `max`.
groups:
  - name: kernelfeed
    rules:
      - alert: KernelfeedApiDown
        expr: absent(kernelfeed_server_up)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No api answers Prometheus, so no other alert can fire."}

      - alert: KernelfeedServerDown
        expr: max by (server) (kernelfeed_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No api can reach {{ $labels.server }}."}

      - alert: KernelfeedServiceDown
        expr: max by (name) (kernelfeed_service_copies) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.name }} is running."}

      - alert: KernelfeedQueueStuck
        expr: max by (queue) (kernelfeed_queue_oldest_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Work has waited in {{ $labels.queue }} for over ten minutes."}

      - alert: KernelfeedDeadLetters
        expr: max(kernelfeed_dead_letters) > max(min_over_time(kernelfeed_dead_letters[1h]))
        labels: {severity: warning}
        annotations: {summary: "There are new dead letters."}

      - alert: KernelfeedSourceFailing
        expr: max by (source) (kernelfeed_source_failing{source="sol-execbench"}) == 1
        for: 45m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} has been failing for 45 minutes."}

      - alert: KernelfeedSourceStale
        expr: time() - max by (source) (kernelfeed_source_last_success_timestamp_seconds{source="sol-execbench"}) > 6 * 3600
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} has not been read whole for six hours."}

      - alert: KernelfeedRerunsWaiting
        expr: max(kernelfeed_reruns_oldest_seconds{state="queued"}) > 3600
        labels: {severity: warning}
        annotations: {summary: "A rerun has waited for a worker for over an hour."}

      - alert: KernelfeedRerunsFailing
        expr: max(increase(kernelfeed_reruns_ended_total{outcome="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "A rerun failed through a fault of the workers."}

      - alert: KernelfeedWebhooksBehind
        expr: max(min_over_time(kernelfeed_webhook_lag[15m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A webhook that answers is over 1,000 events behind."}

      - alert: KernelfeedApiErrors
        expr: >-
          sum(rate(http_server_request_duration_seconds_count{job="kernelfeed", http_response_status_code=~"5.."}[5m]))
          / sum(rate(http_server_request_duration_seconds_count{job="kernelfeed"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of the api's answers are errors of its own."}
