apiVersion: 1
datasources:
  - name: Redis
    type: redis-datasource
    access: proxy
    url: redis://redis:6379
    jsonData: {client: standalone, acl: true, user: reader, poolSize: 5, timeout: 10}
    secureJsonData:
      password: $REDIS_READER_PASSWORD
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
