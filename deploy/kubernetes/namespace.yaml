apiVersion: v1
kind: Namespace
metadata:
  name: reviewpulse
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Give this account its cloud role for S3.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reviewpulse
automountServiceAccountToken: false
