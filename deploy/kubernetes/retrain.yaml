apiVersion: batch/v1
kind: CronJob
metadata:
  name: reviewpulse-retrain
spec:
  schedule: 17 2 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 72000
      backoffLimit: 2
      podFailurePolicy:
        rules:
          # Wrong flags, or a candidate that is worse: another try would end the same way.
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 4]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        metadata:
          labels: {app.kubernetes.io/name: reviewpulse-retrain}
        spec:
          restartPolicy: Never
          serviceAccountName: reviewpulse
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: reviewpulse
              image: reviewpulse-train
              args: [retrain, --registry, $(REVIEWPULSE_MODEL), --archive, $(ARCHIVE)]
              envFrom:
                - configMapRef: {name: reviewpulse}
                - secretRef: {name: reviewpulse}
              resources:
                requests: {cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi}
                limits: {memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
          volumes: [{name: tmp, emptyDir: {}}]
