# Networks on GPU nodes, and the five stages scaled on Kafka lag by KEDA.
settings:
  FIELDS_IN_FLIGHT: "256"
services:
  tiling:
    autoscaling: {enabled: true, min: 1}
  detection: &on-gpu
    gpu: true
    # One GPU keeps several worker processes busy.
    resources:
      requests: {cpu: "6", memory: 12Gi}
      limits: {cpu: "8", memory: 24Gi}
    # Direct calls wake no replica. Where nobody makes them, detection and anomaly can have a min of 0.
    autoscaling: {enabled: true, min: 1, max: 4, lag: 64}
  classification: *on-gpu
  anomaly: *on-gpu
  novelty:
    autoscaling: {enabled: true, min: 1}
