# Paths are relative to this file. configure writes all that they name, but for cairn.token.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cairn
    scheme: https
    metrics_path: /v1/metrics
    authorization:
      credentials_file: cairn.token
    tls_config:
      ca_file: ca.crt
    file_sd_configs:
      - files: [hostd-targets.yml]

  # This port has only metrics. With TLS, etcd would ask for a certificate that can also write to the ledger.
  - job_name: cairn-etcd
    file_sd_configs:
      - files: [etcd-targets.yml]
