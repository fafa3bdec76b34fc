global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert rules select by this name.
  - job_name: linalgd
    static_configs:
      - targets: ["linalgd:9464"]
