apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: reviewpulse-consumer
spec:
  scaleTargetRef: {name: reviewpulse-consumer}
  # Never 0: consumers also move the windows, and they report the lag.
  minReplicaCount: 2
  # More than the topic's partitions would idle, and one Redis keeps up with only a few at full speed.
  maxReplicaCount: 6
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {stabilizationWindowSeconds: 60}
        scaleDown: {stabilizationWindowSeconds: 600}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.example.com:9090
        query: sum(max by (partition) (reviewpulse_lag_records))
        # Records waiting for each consumer.
        threshold: "200000"
