global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: kernelfeed
    # Docker's DNS gives every copy of a service, so `--scale` needs no change here.
    dns_sd_configs:
      - type: A
        port: 9464
        names: [scraper, normalizer, ranker, scheduler, notifier, api, worker, gpu-worker]
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
