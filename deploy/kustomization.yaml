# Everything, with the chart's defaults. It needs cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# Change it here. An overlay would move the objects but not run the replacements again.
namespace: confighash-system

# No image is published. Build the Dockerfile, push it, and name it here.
images:
  - name: confighash
    newName: confighash
    newTag: 0.1.0

resources:
  - namespace.yaml
  - rbac.yaml
  - server.yaml
  - webhook.yaml
  - ../certs

# Each adds a feature's flags, rights and webhook rules.
components:
  # - features/pinning
  # - features/evict
  # - features/argo-rollouts
  # - features/clonesets
  # - features/cronjobs
  # - features/csi
  # - features/notify
  # - features/policies
  # - features/changes

replacements:
  - source: { kind: Service, name: confighash, fieldPath: metadata.namespace }
    targets:
      - select: { kind: Certificate, name: confighash }
        fieldPaths: [spec.dnsNames.*]
        options: { delimiter: ., index: 1 }
      - select: { kind: MutatingWebhookConfiguration }
        fieldPaths: [webhooks.*.namespaceSelector.matchExpressions.0.values.0]
      - select: { kind: FlowSchema }
        fieldPaths: [spec.rules.0.subjects.0.serviceAccount.namespace]
  - source: { kind: Certificate, name: confighash, fieldPath: metadata.namespace }
    targets:
      - select: { kind: MutatingWebhookConfiguration }
        fieldPaths: ['metadata.annotations.[cert-manager.io/inject-ca-from]']
        options: { delimiter: /, index: 0 }
  - source: { kind: Certificate, name: confighash, fieldPath: metadata.name }
    targets:
      - select: { kind: MutatingWebhookConfiguration }
        fieldPaths: ['metadata.annotations.[cert-manager.io/inject-ca-from]']
        options: { delimiter: /, index: 1 }

# kustomize doesn't know that a FlowSchema has no namespace.
transformers:
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: { name: cluster-scoped }
    target: { kind: FlowSchema }
    patch: '[{ "op": "remove", "path": "/metadata/namespace" }]'
