image:
  # Where you have pushed the image that docker/Dockerfile builds.
  repository: factord
  # By default the chart's appVersion, with "-cuda" after it if there are GPUs.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# 1, or 0 to stop the server. More need a cluster with no autoscaling.
replicas: 1

# Any number of nodes on a Valkey that you run; see docs/cluster.md.
cluster:
  # Such as valkey://valkey.shop.svc:6379. Empty for one server with a volume.
  store: ""
  # A secret with the key password.
  passwordSecret: ""
  # With valkeys://, a secret with the key ca.crt, if the system does not trust Valkey's authority.
  caSecret: ""
  # And a secret with tls.crt and tls.key, if Valkey asks its clients for a certificate.
  certificateSecret: ""
  # Writes are refused unless so many of Valkey's replicas confirm them. A primary that has had
  # replicas needs one even at 0.
  storeMinReplicas: 0
  # Writes to a Valkey with no append-only file, such as a managed one. Its restart can lose them.
  storeAllowNoAof: false
  # Writes while a primary's replicas are all down. A failover can lose them.
  storeAllowNoReplica: false
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 10
    # Of the CPU request.
    cpuPercent: 70
  # The disruption budget.
  maxUnavailable: 1
  # For so long a stopping node still answers, while the service drops it.
  drainSeconds: 10
  # Of a node's scratch space. An export takes twice its model's size.
  scratchSize: 20Gi

# What a write survives: sync, async or none.
durability: sync
logFormat: json
# More flags of `factord serve`.
extraArgs: []
# The server's variables, as in a container's spec.
env: []
envFrom: []

# Models may take three quarters of the memory limit, which is also the request,
# and a CPU limit sets the number of threads.
resources:
  requests: {cpu: 1}
  limits: {memory: 2Gi}

persistence:
  # Only at the first install. Later, edit the claim itself.
  size: 20Gi
  # By default, the cluster's.
  storageClass: ""
  # Or ReadWriteOncePod.
  accessMode: ReadWriteOnce
  # A claim of your own, in place of the above.
  existingClaim: ""

auth:
  # A secret with the keys read, write and admin, and any more such as write-checkout. By default the
  # chart makes one with random tokens.
  existingSecret: ""
  # No tokens: whoever can reach the service may do anything.
  allowAnonymous: false

tls:
  # A secret with tls.crt, tls.key and ca.crt, as cert-manager makes. Empty for no TLS.
  secret: ""
  # The name in its certificate. By default, NAME.NAMESPACE.svc of the service.
  serverName: ""
  # False if the secret has no ca.crt, since a public authority has signed the certificate.
  privateCa: true
  # Clients need a certificate from that ca.crt.
  mutual: false
  # With mutual, the tls.crt and tls.key of the backup, the test and Prometheus.
  clientSecret: ""

gpu:
  count: 0
  runtimeClassName: ""

service:
  type: ClusterIP
  annotations: {}

# The first two need the Prometheus operator, and labels that its selectors match.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap that Grafana's sidecar finds.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Exports models to MODEL/TIME.ckpt on another volume.
backup:
  enabled: false
  # The claim of that volume.
  claim: ""
  schedule: "0 3 * * *"
  # By default, all.
  models: []
  # The files to keep of each.
  keep: 7
  # Then it fails, so that a stuck one does not hold up the next.
  deadlineSeconds: 21600

# At durability none, a stop writes each model whole.
terminationGracePeriodSeconds: 300
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
