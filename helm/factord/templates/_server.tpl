{{/* The pod template of a server, on its own or in a cluster. */}}
{{- define "factord.server" -}}
{{- $cluster := .Values.cluster }}
{{- $storeSecrets := dict "store" $cluster.passwordSecret "store-ca" $cluster.caSecret "store-cert" $cluster.certificateSecret -}}
metadata:
  labels: {{ merge (include "factord.selector" . | fromYaml) .Values.podLabels | toJson }}
  annotations: {{ toJson .Values.podAnnotations }}
spec:
  {{- include "factord.pod" . | nindent 2 }}
  terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
  affinity: {{ toJson .Values.affinity }}
  {{- with .Values.gpu.runtimeClassName }}
  runtimeClassName: {{ quote . }}
  {{- end }}
  containers:
    - name: factord
      {{- include "factord.container" . | nindent 6 }}
      args:
        - serve
        {{- /* Every address, of IPv4 and IPv6. */}}
        - --listen=[::]:7070
        - --http=[::]:7071
        {{- /* Not the volume's root, which may have a lost+found. */}}
        - --data=/data/factord
        {{- if .Values.cluster.store }}
        - {{ printf "--store=%s" .Values.cluster.store | quote }}
        - --store-min-replicas={{ .Values.cluster.storeMinReplicas }}
        {{- if .Values.cluster.storeAllowNoAof }}
        - --store-allow-no-aof
        {{- end }}
        {{- if .Values.cluster.storeAllowNoReplica }}
        - --store-allow-no-replica
        {{- end }}
        - --advertise=$(POD_IP):7070
        - --drain={{ .Values.cluster.drainSeconds }}
        {{- if .Values.cluster.passwordSecret }}
        - --store-password-file=/etc/factord/store/password
        {{- end }}
        {{- if .Values.cluster.caSecret }}
        - --store-ca=/etc/factord/store-ca/ca.crt
        {{- end }}
        {{- if .Values.cluster.certificateSecret }}
        - --store-cert=/etc/factord/store-cert/tls.crt
        - --store-key=/etc/factord/store-cert/tls.key
        {{- end }}
        {{- if .Values.tls.secret }}
        - --tls-peer-ca={{ ternary "/etc/factord/tls/ca.crt" "/etc/ssl/certs/ca-certificates.crt" .Values.tls.privateCa }}
        {{- end }}
        {{- else }}
        - --durability={{ .Values.durability }}
        {{- end }}
        - --log-format={{ .Values.logFormat }}
        - {{ ternary "--allow-anonymous" "--tokens=/etc/factord/tokens" .Values.auth.allowAnonymous }}
        {{- if .Values.tls.secret }}
        - --tls-cert=/etc/factord/tls/tls.crt
        - --tls-key=/etc/factord/tls/tls.key
        {{- end }}
        {{- if .Values.tls.mutual }}
        - --tls-client-ca=/etc/factord/tls/ca.crt
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
      {{- $env := .Values.env }}
      {{- if .Values.cluster.store }}
      {{- $env = prepend $env (fromYaml "{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}") }}
      {{- end }}
      env: {{ toJson $env }}
      envFrom: {{ toJson .Values.envFrom }}
      ports:
        - {name: grpc, containerPort: 7070}
        - {name: http, containerPort: 7071}
      {{- /* /healthz passes during recovery, so that no probe cuts a long one short. Both paths
             answer plain HTTP even with TLS. */}}
      startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
      livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
      readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5, periodSeconds: 2}
      {{- $gpus := dict }}
      {{- if .Values.gpu.count }}
      {{- $gpus = dict "limits" (dict "nvidia.com/gpu" .Values.gpu.count) }}
      {{- end }}
      resources: {{ merge $gpus .Values.resources | toJson }}
      volumeMounts:
        - {name: data, mountPath: /data}
        {{- if not .Values.auth.allowAnonymous }}
        - {name: tokens, mountPath: /etc/factord/tokens, readOnly: true}
        {{- end }}
        {{- if .Values.tls.secret }}
        - {name: tls, mountPath: /etc/factord/tls, readOnly: true}
        {{- end }}
        {{- range $name, $secret := $storeSecrets }}
        {{- if $secret }}
        - {name: {{ $name }}, mountPath: /etc/factord/{{ $name }}, readOnly: true}
        {{- end }}
        {{- end }}
  volumes:
    {{- if .Values.cluster.store }}
    - {name: data, emptyDir: {sizeLimit: {{ .Values.cluster.scratchSize }}}}
    {{- end }}
    {{- range $name, $secret := $storeSecrets }}
    {{- if $secret }}
    - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}, defaultMode: 0440}}
    {{- end }}
    {{- end }}
    {{- if not .Values.auth.allowAnonymous }}
    - {name: tokens, secret: {secretName: {{ include "factord.tokens" . | quote }}, defaultMode: 0440}}
    {{- end }}
    {{- with .Values.tls.secret }}
    - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
    {{- end }}
    {{- with .Values.persistence.existingClaim }}
    - {name: data, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- end }}
{{- end }}
