# The CRDs. They are a base of their own, so that `kubectl delete -k deploy` deletes no policy or change.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - configpolicies.yaml
  - clusterconfigpolicies.yaml
  - configchanges.yaml
