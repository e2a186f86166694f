apiVersion: v1
kind: Namespace
metadata:
  name: confighash-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
