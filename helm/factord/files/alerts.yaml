# Rules for a scrape job called factord. docs/metrics.md says what to do about each.
groups:
  - name: factord
    rules:
      - alert: FactordDown
        expr: >-
          up{job="factord"} == 0 or absent(up{job="factord"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape factord."
      - alert: FactordNotReady
        expr: >-
          factord_ready{job="factord"} == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has been loading, lagging or stopping for 15 minutes."
      - alert: FactordStoreLag
        expr: >-
          factord_store_lag_seconds{job="factord"} > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind Valkey."
      - alert: FactordModelUnhealthy
        expr: >-
          factord_model_state{job="factord", state=~"damaged|read_only"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Model {{ $labels.model }} is {{ $labels.state }}."
      - alert: FactordCpuFallback
        expr: >-
          factord_model_cpu_fallback{job="factord"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} runs on the CPU in place of a GPU: {{ $labels.reason }}."
      - alert: FactordInternalErrors
        expr: >-
          sum by (instance) (rate(grpc_server_handled_total{job="factord", grpc_code=~"Internal|DataLoss|Unknown"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Calls to {{ $labels.instance }} fail with internal errors."
      - alert: FactordRefusingWork
        expr: >-
          rate(factord_refusals_total{job="factord", reason=~"memory|disk_full|overloaded|connections"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses work: {{ $labels.reason }}."
      - alert: FactordMemoryNearlyFull
        expr: >-
          factord_memory_bytes{job="factord"} / factord_memory_limit_bytes{job="factord"} > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The models of {{ $labels.instance }} take over 90% of --max-memory."
      - alert: FactordDiskNearlyFull
        expr: >-
          factord_disk_free_bytes{job="factord"} < factord_memory_bytes{job="factord"}
          or factord_disk_free_bytes{job="factord"} / factord_disk_size_bytes{job="factord"} < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has little disk left for its checkpoints."
      - alert: FactordLogNotTrimmed
        expr: >-
          factord_model_log_bytes{job="factord"} > 2 * factord_model_memory_bytes{job="factord"} + 2 ^ 30
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} has a log that checkpoints fail to trim."
      - alert: FactordSlowDisk
        expr: >-
          histogram_quantile(0.99, rate(factord_fsync_seconds_bucket{job="factord", file="log"}[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 250 ms, and writes wait for them."
      - alert: FactordSlowAnswers
        expr: >-
          histogram_quantile(0.99, rate(grpc_server_handling_seconds_bucket{job="factord", grpc_method=~"Score|Recommend|SimilarItems|ModelInfer"}[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.grpc_method }} on {{ $labels.instance }} takes over 250 ms."
      - alert: FactordWorseThanBaseline
        expr: >-
          factord_model_quality{job="factord", measure="hit_rate"} < 0.9 * factord_model_quality_baseline{job="factord"}
          or factord_model_quality{job="factord", measure!="hit_rate"} > 1.1 * factord_model_quality_baseline{job="factord"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} does worse than the naive baseline."
      - alert: FactordMostlyFallback
        expr: >-
          sum by (instance, model) (rate(factord_model_answers_total{job="factord", source="fallback"}[30m]))
          / sum by (instance, model) (rate(factord_model_answers_total{job="factord"}[30m])) > 0.9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} knows hardly any id that it is asked about."
      - alert: FactordRefitsSkipped
        expr: >-
          increase(factord_model_refits_skipped_total{job="factord"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} cannot refit itself."
      - alert: FactordFitFailed
        expr: >-
          increase(factord_jobs_ended_total{job="factord", state="failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A Fit on {{ $labels.instance }} has failed, and its model is as it was."
      - alert: FactordFitNoBetterThanBaseline
        expr: >-
          factord_model_fit_result{job="factord", measure="ndcg"} <= factord_model_fit_baseline{job="factord"}
          or factord_model_fit_result{job="factord", measure!="ndcg"} >= factord_model_fit_baseline{job="factord"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The last Fit of model {{ $labels.model }} did no better than the naive baseline."
      - alert: FactordFitOverdue
        expr: >-
          time() - factord_model_fit_timestamp_seconds{job="factord"} > 30 * 86400
          and increase(factord_model_examples_total{job="factord"}[1d]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} takes events, and has not been fitted for 30 days."
      - alert: FactordRoundsFailing
        expr: >-
          increase(factord_model_rounds_total{job="factord", outcome="failed"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} has rounds that fail."
      - alert: FactordReloadFailing
        expr: >-
          factord_reload_failing{job="factord"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a fault in its {{ $labels.files }} files."
      - alert: FactordCertificateExpiring
        expr: >-
          factord_certificate_expiry_timestamp_seconds{job="factord"} - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} runs out within a week."
