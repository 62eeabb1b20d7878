kafka:
  # With its namespace, so that KEDA reaches it too.
  servers: kafka-kafka-bootstrap.phenostream.svc:9093
  protocol: SASL_SSL
  username: phenostream
  secret: phenostream
  caSecret: kafka-cluster-ca-cert
