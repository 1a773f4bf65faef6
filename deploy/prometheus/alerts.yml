# Prometheus rules for a fleet that is scraped as the job "berth". docs/monitoring.md says what to do about each.
groups:
  - name: berth
    rules:
      - alert: BerthProcessDown
        expr: up{job="berth"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: BerthUnreachable
        expr: absent(berth_queue_jobs)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No coordinator is up and can read the queue."}
      - alert: BerthBackendGone
        expr: max by (backend) (berth_fleet_workers) == 0 and max by (backend) (max_over_time(berth_fleet_workers[1h])) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.backend }} backend has no worker left."}
      - alert: BerthJobsWait
        expr: max by (backend) (berth_queue_jobs{state="waiting"}) > max by (backend) (berth_fleet_slots)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "More {{ $labels.backend }} jobs wait than can run."}
      - alert: BerthRefusesWork
        expr: sum by (code) (rate(berth_request_errors_total{code=~"busy|internal|storage|unavailable"}[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Requests fail as {{ $labels.code }}."}
      - alert: BerthJobsLost
        expr: sum by (backend) (increase(berth_jobs_total{status="lost"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.backend }} jobs were lost."}
      - alert: BerthJobsFail
        expr: sum(rate(berth_jobs_total{status="failed"}[10m])) / sum(rate(berth_jobs_total[10m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of jobs fail."}
      - alert: BerthJetStreamSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(berth_job_phase_seconds_bucket{phase=~"decide|enqueue|record"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Writes to JetStream are slow."}
      - alert: BerthReplicaBehind
        expr: max by (stream) (berth_stream_replicas_behind) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stream }} lacks a current replica."}
      - alert: BerthStoreFails
        expr: sum by (operation) (rate(berth_store_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The chunk store fails to {{ $labels.operation }}."}
      - alert: BerthTaskFails
        expr: sum by (task) (increase(berth_task_failures_total[3h])) > 2 and sum by (task) (increase(berth_task_failures_total[80m])) > 0
        for: 90m
        labels: {severity: warning}
        annotations: {summary: "A coordinator keeps failing at {{ $labels.task }}."}
      - alert: BerthAuditNotShipped
        expr: sum(rate(berth_audit_ship_failures_total[10m])) > 0 and sum(rate(berth_audit_shipped_total[10m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The decision log is not reaching its service."}
      - alert: BerthLogsErrors
        expr: increase(berth_log_messages_total{level="error"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has logged an error."}
      - alert: BerthDescriptorsLow
        expr: process_open_fds{job="berth"} / process_max_fds{job="berth"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is running out of descriptors."}
