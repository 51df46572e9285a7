global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamer
    static_configs:
      - targets: ["streamer:9464"]  # its name in compose.yaml; outside a container it is 127.0.0.1:9464
