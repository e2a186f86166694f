# It lacks the others' labels, so that deleting by label leaves it, and the key in it.
apiVersion: v1
kind: Namespace
metadata:
  name: confighash-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
