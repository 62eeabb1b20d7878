# PHENOSTREAM_PASSWORD=$(openssl rand -hex 16) docker compose -f deploy/compose.yaml up --build
# Keep that password: the volumes are made with it. Ports are published on loopback only.
name: phenostream

x-settings: &settings
  PHENOSTREAM_KAFKA_SERVERS: kafka:9092
  PHENOSTREAM_KAFKA_PARTITIONS: "4"
  PHENOSTREAM_S3_URL: http://s3:8333
  PHENOSTREAM_S3_ACCESS_KEY: phenostream
  PHENOSTREAM_S3_SECRET_KEY: &password ${PHENOSTREAM_PASSWORD:?set PHENOSTREAM_PASSWORD to letters and digits}
  PHENOSTREAM_DATABASE_URL: postgresql://phenostream:${PHENOSTREAM_PASSWORD}@postgres/phenostream
  PHENOSTREAM_SERVICE_TOKEN: *password
  PHENOSTREAM_TILING_ADDRESS: http://tiling:50052
  PHENOSTREAM_DETECTION_ADDRESS: http://detection:50053
  PHENOSTREAM_CLASSIFICATION_ADDRESS: http://classification:50056
  PHENOSTREAM_ANOMALY_ADDRESS: http://anomaly:50057
  PHENOSTREAM_NOVELTY_ADDRESS: http://novelty:50054
  PHENOSTREAM_DESTINATIONS: ${PHENOSTREAM_DESTINATIONS:-}

x-service: &service
  image: phenostream:0.2.0
  pull_policy: never
  environment: *settings
  init: true
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 2m
  depends_on: [kafka, s3, postgres]

services:
  gateway:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
    command: [phenostream-serve, gateway]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
  tiling: {<<: *service, command: [phenostream-serve, tiling]}
  detection: {<<: *service, command: [phenostream-serve, detection]}
  classification: {<<: *service, command: [phenostream-serve, classification]}
  anomaly: {<<: *service, command: [phenostream-serve, anomaly]}
  novelty: {<<: *service, command: [phenostream-serve, novelty]}
  collector: {<<: *service, command: [phenostream-serve, collector]}

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -s3, -master.telemetry=false, -volume.max=0]
    environment: {AWS_ACCESS_KEY_ID: phenostream, AWS_SECRET_ACCESS_KEY: *password}
    volumes: ["s3:/data"]
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment: {POSTGRES_USER: phenostream, POSTGRES_PASSWORD: *password}
    volumes: ["postgres:/var/lib/postgresql"]
  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/phenostream.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/phenostream.yaml:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes: {kafka: {}, s3: {}, postgres: {}, prometheus: {}}
