# Scrapes a console on the same machine. The rules expect the job to be named onlearn.

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: onlearn
    scrape_interval: 15s
    # The console's ONLEARN_METRICS_TOKEN. Without it, no metric names a model.
    authorization:
      credentials_file: metrics.token
    static_configs:
      - targets: ["127.0.0.1:8750"]
