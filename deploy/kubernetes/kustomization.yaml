# Set the images and addresses here, write secrets.env, and run: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reviewpulse
resources: [namespace.yaml, consumer.yaml, dashboard.yaml, retrain.yaml]

# Add autoscaling (needs KEDA) to scale consumers on lag, and gpu to retrain on one.
components: []

images:
  - {name: reviewpulse, newName: example.com/reviewpulse, newTag: 0.1.0}
  - {name: reviewpulse-train, newName: example.com/reviewpulse-train, newTag: 0.1.0}
  - {name: reviewpulse-train-gpu, newName: example.com/reviewpulse-train-gpu, newTag: 0.1.0}

# Generated names carry a hash of the content, so a changed setting or password restarts the pods.
configMapGenerator:
  - name: reviewpulse
    literals:
      - REVIEWPULSE_KAFKA=kafka.example.com:9092
      - REVIEWPULSE_PARTITIONS=12
      - REVIEWPULSE_MODEL=s3://example-bucket/reviewpulse/registry
      - ARCHIVE=s3://example-bucket/reviewpulse/archive
secretGenerator:
  - {name: reviewpulse, envs: [secrets.env]}

patches:
  - path: pod.yaml
    target: {kind: Deployment}
