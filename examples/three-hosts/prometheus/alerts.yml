# Each alert has a section of its name in RUNBOOK.md. Every host reports the cluster's
# figures, so max and min make one alert of the three.
groups:
  - name: cairn-hosts
    rules:
      - alert: CairnHostDown
        expr: min by (host) (cairn_host_up{state="active"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.host }} is out of touch with etcd"}
      - alert: CairnTargetDown
        expr: up{job=~"cairn|cairn-etcd"} == 0
        for: 3m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job }} on {{ $labels.instance }} gives no metrics"}
      - alert: CairnClusterDown
        expr: absent(up{job="cairn"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No hostd gives metrics"}
      - alert: CairnDiskFilling
        expr: cairn_data_dir_free_bytes / cairn_data_dir_size_bytes < 0.15
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left"}
      - alert: CairnCertificateExpiring
        expr: cairn_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.use }} certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left"}

  - name: cairn-sessions
    rules:
      - alert: CairnSessionsFenced
        expr: cairn_fenced_sessions > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has paused {{ $value }} sessions"}
      - alert: CairnRecoveryWaiting
        expr: max by (reason) (cairn_recoveries_waiting) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} sessions are left on a host that is down ({{ $labels.reason }})"}
      - alert: CairnSessionsCrashed
        expr: max(cairn_sessions{state="crashed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} sessions are crashed"}
      # Keep this at several times your longest checkpoint_every.
      - alert: CairnWorkUnprotected
        expr: cairn_unprotected_seconds > 300
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Losing {{ $labels.instance }} would lose {{ $value | humanizeDuration }} of work"}

  - name: cairn-ledger
    rules:
      - alert: CairnWriteInDoubt
        expr: max(cairn_doubt_oldest_age_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A write has been in doubt for {{ $value | humanizeDuration }}"}
      - alert: CairnWritesHeld
        expr: max(cairn_hold_oldest_age_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A session has been held for {{ $value | humanizeDuration }}"}
      - alert: CairnLedgerQuarantined
        expr: max(cairn_ledger_quarantined) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The ledger refuses every write"}
      - alert: CairnWebhookBehind
        expr: max by (project, webhook) (cairn_webhook_backlog) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.project }}/{{ $labels.webhook }} has {{ $value }} events to send"}

  - name: cairn-store
    rules:
      - alert: CairnStoreUnreachable
        expr: cairn_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach the store"}
      - alert: CairnCapturesFailing
        expr: increase(cairn_recovery_points_total{result="failed"}[10m]) > 2
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Recovery points fail on {{ $labels.instance }}, as when the store is full"}
      - alert: CairnStoreDamaged
        expr: max(cairn_store_damaged_packs) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} packs are damaged"}
      - alert: CairnStorageQuotaNear
        expr: max by (project) (cairn_project_storage_bytes / cairn_project_storage_quota_bytes) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.project }} is at {{ $value | humanizePercentage }} of its storage quota"}
      - alert: CairnCollectionStalled
        expr: time() - max(cairn_collection_timestamp_seconds) > 4 * 3600
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "No collection has begun for {{ $value | humanizeDuration }}"}
      - alert: CairnScrubStalled
        expr: time() - max(cairn_scrub_timestamp_seconds) > 3 * 86400
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "No scrub has checked the store for three days"}
      - alert: CairnJobFailing
        expr: sum by (name) (increase(cairn_job_failures_total[3h])) > 2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The job {{ $labels.name }} keeps failing"}

  - name: cairn-etcd
    rules:
      - alert: CairnEtcdNoLeader
        expr: etcd_server_has_leader{job="cairn-etcd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "etcd on {{ $labels.instance }} has no leader"}
      - alert: CairnEtcdFilling
        expr: etcd_mvcc_db_total_size_in_bytes{job="cairn-etcd"} / etcd_server_quota_backend_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "etcd on {{ $labels.instance }} is at {{ $value | humanizePercentage }} of its quota"}
