apiVersion: 1
providers:
  - name: reviewpulse
    type: file
    options: {path: /etc/grafana/dashboards}
