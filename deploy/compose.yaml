# Everything on one machine: ./make-secrets && docker compose up --detach --wait
name: reviewpulse

x-reviewpulse: &reviewpulse
  image: reviewpulse
  pull_policy: never
  build: {context: .., dockerfile: deploy/Dockerfile, target: serve, args: {EXTRAS: "${EXTRAS:-s3}"}}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  volumes: [/tmp, "registry:/data/registry:ro"]
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

x-settings: &settings
  REVIEWPULSE_KAFKA: kafka:9092
  REVIEWPULSE_REDIS: redis://reviewpulse:${REDIS_PASSWORD:?run deploy/make-secrets}@redis:6379
  REVIEWPULSE_MODEL: /data/registry
  REVIEWPULSE_ALERT_WEBHOOK: ${REVIEWPULSE_ALERT_WEBHOOK:-}

x-checks: &checks
  interval: 30s
  timeout: 20s
  start_period: 3m
  start_interval: 3s

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: cmV2aWV3cHVsc2UtbWFpbg
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      # A topic made by some producer's first record would expire after a week.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]

  redis:
    image: redis:8.8.0
    restart: unless-stopped
    ports: ["127.0.0.1:16379:6379"]
    volumes: ["redis:/data"]
    command: >-
      redis-server --appendonly yes --save '' --auto-aof-rewrite-min-size 512mb --maxmemory-policy noeviction
      --user default off
      --user reviewpulse on '>${REDIS_PASSWORD:?run deploy/make-secrets}' ~reviewpulse* +@all -@dangerous +info
      --user reader on '>${REDIS_READER_PASSWORD:?run deploy/make-secrets}' %R~* +ping +get +hget +hvals +zcard +sort_ro
    environment:
      REDISCLI_AUTH: ${REDIS_READER_PASSWORD:?run deploy/make-secrets}
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, --user, reader, ping]

  consumer:
    <<: *reviewpulse
    command: [consume, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    environment: *settings
    scale: ${CONSUMERS:-2}
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]

  dashboard:
    <<: *reviewpulse
    # Two services that built one name at once would collide.
    image: reviewpulse-dashboard
    command: [serve, --host, 0.0.0.0, --port, "8765"]
    ports: ["127.0.0.1:8765:8765"]
    environment:
      <<: *settings
      REVIEWPULSE_TOKEN: ${REVIEWPULSE_TOKEN:?run deploy/make-secrets}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]

  # Not started by `up`. From cron: docker compose run --rm retrain
  retrain:
    <<: *reviewpulse
    profiles: [retrain]
    image: reviewpulse-train
    build: {context: .., dockerfile: deploy/Dockerfile, target: train}
    command: [retrain, --registry, /data/registry, --archive, /data/archive]
    environment: *settings
    restart: "no"
    volumes: [/tmp, "registry:/data/registry", "archive:/data/archive"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["prometheus:/prometheus", "./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.4.4
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/reviewpulse.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/reviewpulse.yaml:ro
      - ./grafana/reviewpulse.json:/etc/grafana/dashboards/reviewpulse.json:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-secrets}
      GF_PLUGINS_PREINSTALL_SYNC: redis-datasource@2.2.0
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/reviewpulse.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      REDIS_READER_PASSWORD: ${REDIS_READER_PASSWORD:?run deploy/make-secrets}
    depends_on: [prometheus, redis]

volumes: {archive: {}, grafana: {}, kafka: {}, prometheus: {}, redis: {}, registry: {}}
