apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviewpulse-dashboard
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: reviewpulse-dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reviewpulse-dashboard}
    spec:
      containers:
        - name: reviewpulse
          args: [serve, --host, 0.0.0.0, --port, "8765"]
          ports: [{name: http, containerPort: 8765}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1536Mi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Requests keep coming until every node has heard that the pod is going.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
---
apiVersion: v1
kind: Service
metadata:
  name: reviewpulse-dashboard
spec:
  selector: {app.kubernetes.io/name: reviewpulse-dashboard}
  ports: [{name: http, port: 8765, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reviewpulse-dashboard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: reviewpulse-dashboard}
