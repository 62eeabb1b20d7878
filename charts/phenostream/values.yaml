# docs/operations.md explains these.
image:
  repository: phenostream
  # Default: the chart's appVersion. Pods on a GPU add `-gpu`.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The Secrets are yours to make. Each is named with the keys that are read from it.
kafka:
  servers: kafka-kafka-bootstrap:9092
  prefix: phenostream
  # For new topics. It bounds a stage's useful replicas.
  partitions: 12
  protocol: PLAINTEXT
  mechanism: SCRAM-SHA-512
  username: phenostream
  # password; with SASL only.
  secret: phenostream-kafka
  # ca.crt; where the brokers have an authority of their own.
  caSecret: ""
s3:
  url: http://s3:9000
  bucket: phenostream
  region: us-east-1
  # access-key, secret-key.
  secret: phenostream-s3
database:
  # url.
  secret: phenostream-database
serviceToken:
  # token.
  secret: phenostream-service-token
authorities:
  # ca.crt; in place of the system's authorities, for Kafka, S3 and clinical destinations.
  secret: ""
clinical:
  # destinations.
  secret: ""

listenHost: 0.0.0.0
httpPort: 8080
# More settings for every service, without the prefix PHENOSTREAM_.
settings:
  FIELDS_IN_FLIGHT: "64"
tracing:
  # An OTLP/HTTP collector, such as http://otel-collector:4318.
  endpoint: ""

# What each of `services` has unless it says otherwise.
defaults:
  replicas: 1
  gpu: false
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {cpu: "2", memory: 6Gi}
  scratch: 10Gi
  graceSeconds: 300
  nodeSelector: {}
  tolerations: []
  settings: {}
  autoscaling:
    enabled: false
    min: 1
    max: 12
    lag: 8

services:
  gateway: {grpcPort: 50051, metricsPort: 10051, replicas: 2, graceSeconds: 60}
  tiling: {grpcPort: 50052, metricsPort: 10052}
  detection: {grpcPort: 50053, metricsPort: 10053}
  classification: {grpcPort: 50056, metricsPort: 10056}
  anomaly: {grpcPort: 50057, metricsPort: 10057}
  novelty: {grpcPort: 50054, metricsPort: 10054}
  collector: {grpcPort: 50055, metricsPort: 10055}

gpu:
  nodeSelector:
    nvidia.com/gpu.present: "true"
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

ingress:
  enabled: false
  className: ""
  host: phenostream.example.org
  grpcHost: grpc.phenostream.example.org
  # A certificate for both hosts.
  tlsSecret: phenostream-tls
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 2g
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
  grpcAnnotations:
    nginx.ingress.kubernetes.io/backend-protocol: GRPC

networkPolicy:
  enabled: true
  # Who may reach the gateway, and the metrics. Empty: anyone.
  gatewayFrom: []
  metricsFrom: []
  # Where pods may connect, besides DNS and each other. Empty: anywhere.
  egress: []

monitoring:
  serviceMonitor: false
  rules: false
  dashboards: false
  # Those by which your Prometheus picks ServiceMonitors and rules.
  labels: {}
