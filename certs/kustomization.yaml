# The cert-manager objects: a self-signed root, a CA issuer and the serving certificate.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: confighash-system
resources:
  - authority.yaml
  - serving.yaml
labels:
  - pairs:
      app.kubernetes.io/name: confighash
      app.kubernetes.io/instance: confighash
