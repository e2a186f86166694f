# Durations are written as in Go: 500ms, 30s, 1h30m.

image:
  # Where the image that you built from the Dockerfile is pushed.
  repository: confighash
  # Empty is the chart's appVersion.
  tag: ''
  # sha256:... It wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Read and act in these namespaces only, through Roles. Each must exist, and still needs the label
# confighash.dev/enabled=true. Empty is the whole cluster.
watchNamespaces: []

# How long a workload's config must be quiet before it rolls.
settle: 5s
# The pod template annotation that holds the stamp.
annotation: confighash.dev/config-hash
# For workloads that already run: "record" their config, or "restart" them.
adopt: record
# Watch "all" workloads in an enabled namespace, or only "annotated" ones.
optIn: all
# Honour the annotations of these tools: reloader, wave.
compat: []
# Namespaces whose objects Wave's extra-configmaps and extra-secrets may name.
sharedNamespaces: []
# The field managers whose writes are stored as they are, and recorded afterwards.
# Terraform's kubernetes_manifest needs that.
exactManagers: [Terraform]

# The most rolls of one workload, as ROLLS/DURATION. 0 is no limit.
flapLimit: 5/10m
# Roll the consumers of a change in waves of this size. 0 is no limit. Waves add the right to list pods.
maxConcurrentRollouts: 0
# How long a rollout in a wave, or a StatefulSet's or DaemonSet's, may make no progress before it has failed.
rolloutTimeout: 10m

# [configmaps] lets workloads pin their ConfigMaps, so that a bad change can be taken back. It adds
# a webhook for pods that have pins, and the rights to write ConfigMaps and to list pods.
pinning: []
# How long a snapshot is kept once no revision and no pod names it.
snapshotGrace: 10m
# Evict pods that their controller will not replace, where a workload asks for it. It adds the rights
# to list and evict pods.
evict: false

# Each of these adds its own rights and webhook rules. A CRD need not be installed yet.
# Act on Argo Rollouts.
argoRollouts: false
# Act on these custom resources, each as GROUP/VERSION/RESOURCE, with =PATH if its pod template is
# not at spec.template. For example: apps.kruise.io/v1alpha1/clonesets
workloadKinds: []
# Run a Job on a change, for the CronJobs that ask for it.
cronJobs: false
# Roll when a Secrets Store CSI volume is rotated.
csi: false

# Honour ConfigPolicies and ClusterConfigPolicies. It adds their CRDs, the rights to read them and
# write their status, and the right to list pods. The roles admin and edit may then write a ConfigPolicy.
policies: false
# Keep a ConfigChange for each change of a source that something reads. It adds that CRD and the right
# to write it. The roles view, edit and admin may then read one.
changes: false
# How long a ConfigChange is kept. It may also be given in days.
changesRetention: 30d
# Only log what confighash would do, in every namespace, for "confighash report". It then has no
# webhook, certificate or hash API, and may write nothing but its key, its Lease and the log.
observe: false
crds:
  # Turn it off in a second installation. An uninstall never deletes them.
  install: true

notify:
  # A Secret in the release's namespace with a webhook's URL under "url". Each change is posted there.
  existingSecret: ''
  # slack, teams, gchat, or json for CloudEvents.
  format: json
  # The hosts that a ConfigPolicy's notices may go to, where * is a wildcard. Empty allows those of
  # Slack, Teams and Google Chat.
  hosts: []

# How long a dead leader keeps the Lease.
leaseDuration: 15s
# How often watches are renewed, which bounds how long a silent one goes unnoticed.
watchTimeout: 1m
# How long a pod goes on serving after SIGTERM, while the API server learns that it is leaving.
shutdownDelay: 5s
# debug, info, warn or error.
logLevel: info
# More flags for `confighash serve`. They come last, so they win.
extraArgs: []
extraEnv: []

key:
  # A Secret in the release's namespace with at least 32 random bytes under "key". If empty, the
  # server creates confighash-key, which is no part of the release and so outlives it.
  existingSecret: ''

tls:
  # certManager, existingSecret or selfManaged.
  mode: certManager
  # More names for the certificate, such as one under which you expose the hash API.
  # Not used with existingSecret.
  extraDnsNames: []
  certManager:
    # Your own issuer, as {name, kind, group}. It must fill in ca.crt. If empty, the chart makes a
    # self-signed root and a CA issuer.
    issuerRef: {}
    duration: 2160h
  existingSecret:
    # A kubernetes.io/tls Secret in the release's namespace, valid for <Service>.<namespace>.svc.
    name: ''
    # Its CA, in PEM. Leave it empty only if webhook.annotations has an injector fill it in.
    caBundle: ''
  selfManaged:
    # The lifetime of each certificate and its CA, at most a year.
    duration: 8760h

webhook:
  # The pod's port. Private GKE control planes reach nodes only on 443 and 10250.
  # On EKS Fargate 10250 is the kubelet's, so use another, such as 9443.
  port: 10250
  # Ignore lets a write through unstamped while confighash is down, and the controller catches up.
  # Fail rejects it.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # For the MutatingWebhookConfiguration.
  annotations: {}
  # A ConfigMap in the release's namespace with a CA under "ca.crt". If set, only clients with a
  # certificate from it can connect, so the API server must be configured to present one.
  clientCaConfigMap: ''

# A deploy holds a seat in the API server while it waits for the webhook, and the webhook needs
# seats for its reads. At the same priority as other ServiceAccounts, it would queue behind them.
flowSchema:
  # Turn it off if you may not create cluster-wide objects of this kind.
  enabled: true
  priorityLevel: workload-high
  # Lower than 9000, which is where other ServiceAccounts are matched.
  matchingPrecedence: 1000

api:
  # The hash API.
  enabled: true
  # The pod's port.
  port: 8443
  # Accept only tokens for one of these audiences. Empty accepts those for the API server.
  audiences: []

metrics:
  # The pod's port for probes and metrics.
  port: 8080
  # Name the namespaces that are in trouble in a metric, so that alerts can be routed to their teams.
  # Whoever reaches the port can read those names.
  byNamespace: false
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Added to every alert, for routing.
    alertLabels: {}
    # Keep it well above watchTimeout.
    stalledWatchSeconds: 600
    # Keep it below a sixth of the certificate's duration.
    certificateExpiryDays: 14
    # How long pods may run with old config, not counting a wait for a hold, a window or an interval.
    stalePodsSeconds: 3600
  # A ConfigMap with the Grafana dashboard, for Grafana's sidecar to find by its label.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: '1'

networkPolicy:
  # Each list holds NetworkPolicy peers. A port whose list is empty is closed.
  enabled: false
  # Required: where the API server's calls come from, usually an ipBlock.
  webhookFrom: []
  apiFrom: []
  metricsFrom: []
  # Egress rules. Empty leaves egress open. confighash calls only the API server, and the
  # receiver of notices or its proxy.
  egress: []

replicaCount: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

# For control planes that cannot reach pod addresses, such as EKS with a custom CNI. All three
# ports must be free on the nodes, and 10250 is the kubelet's.
hostNetwork: false
# The address that all ports listen on. Use "::" where pods have IPv6 addresses.
listenAddress: 0.0.0.0
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty prefers different nodes and zones.
topologySpreadConstraints: []
priorityClassName: ''
# Keep it 15 s above shutdownDelay.
terminationGracePeriodSeconds: 30

# The restricted Pod Security Standard. The image names its own user, so OpenShift may choose one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccount:
  create: true
  # Empty is the name of the other objects.
  name: ''
  annotations: {}
rbac:
  # False leaves all roles to you. The server names those that it lacks when it starts.
  create: true

# The name of the objects. Empty derives it from the release's.
fullnameOverride: ''
commonLabels: {}
podLabels: {}
podAnnotations: {}
