{{- /* What the schema cannot explain. */ -}}
{{- with .Values }}
{{- if and (gt (int .replicas) 1) (not .cluster.store) }}
  {{- fail "replicas must be 0 or 1 without cluster.store: each would keep its own copy of a model, and the service would share the writes out among them" }}
{{- end }}
{{- if and (or .cluster.caSecret .cluster.certificateSecret) (not (regexMatch "^(valkeys|rediss)://" .cluster.store)) }}
  {{- fail "cluster.caSecret and cluster.certificateSecret need a cluster.store with valkeys://" }}
{{- end }}
{{- if .cluster.store }}
  {{- if or .persistence.existingClaim (ne .durability "sync") }}
    {{- fail "with cluster.store, Valkey keeps the models; leave out persistence.existingClaim and durability" }}
  {{- end }}
  {{- if and .cluster.autoscaling.enabled (ne (int .replicas) 1) }}
    {{- fail "replicas counts only with cluster.autoscaling.enabled=false; or set cluster.autoscaling.minReplicas" }}
  {{- end }}
  {{- if ge (int .cluster.drainSeconds) (int .terminationGracePeriodSeconds) }}
    {{- fail "cluster.drainSeconds must be below terminationGracePeriodSeconds" }}
  {{- end }}
{{- else if .cluster.passwordSecret }}
  {{- fail "cluster.passwordSecret needs cluster.store" }}
{{- end }}
{{- if not (has .persistence.accessMode (list "ReadWriteOnce" "ReadWriteOncePod")) }}
  {{- fail "persistence.accessMode must be ReadWriteOnce or ReadWriteOncePod: on a shared volume, two servers could write one model" }}
{{- end }}
{{- if and .auth.allowAnonymous .auth.existingSecret }}
  {{- fail "give auth.existingSecret or auth.allowAnonymous, and not both" }}
{{- end }}
{{- if and .tls.mutual (not (and .tls.secret .tls.clientSecret .tls.privateCa)) }}
  {{- fail "tls.mutual needs tls.secret with a ca.crt, and tls.clientSecret" }}
{{- end }}
{{- if and .backup.enabled (or (not .backup.claim) (eq .backup.claim .persistence.existingClaim)) }}
  {{- fail "backup.claim must name a volume claim, other than the server's own" }}
{{- end }}
{{- end }}
