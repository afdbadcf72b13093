apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: reviewpulse-retrain
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
                containers:
                  - name: reviewpulse
                    image: reviewpulse-train-gpu
                    resources:
                      limits: {nvidia.com/gpu: 1}
