apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewpulse-consumer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: reviewpulse-consumer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reviewpulse-consumer}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: reviewpulse
          args: [consume, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
          ports: [{name: metrics, containerPort: 9464}]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1536Mi}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          # Not /healthz: a restart doesn't cure a lost Redis or a flood of dead letters.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          # No traffic depends on this. It stops a rollout whose new consumers make no progress.
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
