# Run with: promtool test rules alerts_test.yml
# Each series is healthy for four days, and then goes wrong. A step is five minutes.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - interval: 5m
    input_series:
      - {series: 'up{job="cairn",instance="a"}', values: 1x1152 0x60}
      - {series: 'cairn_host_up{host="b",state="active"}', values: 1x1152 0x60}
      - {series: 'cairn_host_up{host="c",state="drained"}', values: 0x1213}
      - {series: cairn_data_dir_free_bytes, values: 20x1152 10x60}
      - {series: cairn_data_dir_size_bytes, values: 100x1213}
      - {series: cairn_certificate_expiry_timestamp_seconds, values: 2940000x1213}
      - {series: cairn_fenced_sessions, values: 0x1152 1x60}
      - {series: 'cairn_recoveries_waiting{reason="failing"}', values: _x1153 1x60}
      - {series: 'cairn_sessions{state="crashed"}', values: 0x1152 1x60}
      - {series: 'cairn_sessions{state="running"}', values: 5x1213}
      - {series: cairn_unprotected_seconds, values: 30x1152 400x60}
      - {series: cairn_doubt_oldest_age_seconds, values: 60x1152 1000x60}
      - {series: cairn_hold_oldest_age_seconds, values: 60x1152 1000x60}
      - {series: cairn_ledger_quarantined, values: 0x1152 1x60}
      - {series: 'cairn_webhook_backlog{project="p",webhook="w"}', values: 0x1149 3x2 3x60}
      - {series: cairn_store_up, values: 1x1152 0x60}
      - {series: 'cairn_recovery_points_total{result="failed"}', values: 0x1152 5+5x60}
      - {series: 'cairn_recovery_points_total{result="taken"}', values: 0+30x1213}
      - {series: cairn_store_damaged_packs, values: 0x1152 1x60}
      - {series: 'cairn_project_storage_bytes{project="p"}', values: 80x1152 95x60}
      - {series: 'cairn_project_storage_quota_bytes{project="p"}', values: 100x1213}
      - {series: cairn_collection_timestamp_seconds, values: 0+300x1152 345600x60}
      - {series: cairn_scrub_timestamp_seconds, values: 90000x1213}
      - {series: 'cairn_job_failures_total{name="collect"}', values: 0x1140 1x11 2+1x60}
      - {series: 'etcd_server_has_leader{job="cairn-etcd"}', values: 1x1152 0x60}
      - {series: 'etcd_mvcc_db_total_size_in_bytes{job="cairn-etcd"}', values: 70x1152 90x60}
      - {series: 'etcd_server_quota_backend_bytes{job="cairn-etcd"}', values: 100x1213}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4d
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4d5h
        exp_samples:
          - {labels: '{alertname="CairnHostDown"}', value: 1}
          - {labels: '{alertname="CairnTargetDown"}', value: 1}
          - {labels: '{alertname="CairnClusterDown"}', value: 1}
          - {labels: '{alertname="CairnDiskFilling"}', value: 1}
          - {labels: '{alertname="CairnCertificateExpiring"}', value: 1}
          - {labels: '{alertname="CairnSessionsFenced"}', value: 1}
          - {labels: '{alertname="CairnRecoveryWaiting"}', value: 1}
          - {labels: '{alertname="CairnSessionsCrashed"}', value: 1}
          - {labels: '{alertname="CairnWorkUnprotected"}', value: 1}
          - {labels: '{alertname="CairnWriteInDoubt"}', value: 1}
          - {labels: '{alertname="CairnWritesHeld"}', value: 1}
          - {labels: '{alertname="CairnLedgerQuarantined"}', value: 1}
          - {labels: '{alertname="CairnWebhookBehind"}', value: 1}
          - {labels: '{alertname="CairnStoreUnreachable"}', value: 1}
          - {labels: '{alertname="CairnCapturesFailing"}', value: 1}
          - {labels: '{alertname="CairnStoreDamaged"}', value: 1}
          - {labels: '{alertname="CairnCollectionStalled"}', value: 1}
          - {labels: '{alertname="CairnScrubStalled"}', value: 1}
          - {labels: '{alertname="CairnJobFailing"}', value: 1}
          - {labels: '{alertname="CairnEtcdNoLeader"}', value: 1}
          - {labels: '{alertname="CairnEtcdFilling"}', value: 1}
          - {labels: '{alertname="CairnStorageQuotaNear"}', value: 1}
