# The cert-manager objects (a self-signed root, a CA issuer and the serving certificate), and the
# FlowSchema. Take that one out if you may not create it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: confighash-system
resources:
  - authority.yaml
  - serving.yaml
  - flowschema.yaml
labels:
  - pairs:
      app.kubernetes.io/name: confighash
      app.kubernetes.io/instance: confighash
# kustomize doesn't know that a FlowSchema has no namespace.
transformers:
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: { name: cluster-scoped }
    target: { kind: FlowSchema }
    patch: '[{ "op": "remove", "path": "/metadata/namespace" }]'
