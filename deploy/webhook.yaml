apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: confighash
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
  annotations:
    admissions.enforcer/disabled: 'true'
    cert-manager.io/inject-ca-from: NAMESPACE/CERTIFICATE
webhooks:
  - name: stamp.confighash.dev
    clientConfig:
      service:
        name: confighash
        namespace: confighash-system
        port: 9443
        path: /mutate
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
        scope: Namespaced
    namespaceSelector:
      matchLabels:
        confighash.dev/enabled: 'true'
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [NAMESPACE, kube-system]
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 5
  # Without features/pinning this entry has no rules, so it is never called. It stays because the CA
  # injector owns a part of it, and a server-side apply could then remove only the rest.
  - name: pin.confighash.dev
    clientConfig:
      service:
        name: confighash
        namespace: confighash-system
        port: 9443
        path: /mutate
    namespaceSelector:
      matchLabels:
        confighash.dev/enabled: 'true'
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [NAMESPACE, kube-system]
    matchConditions:
      - name: has-pins
        expression: has(object.metadata.annotations) && "confighash.dev/pins" in object.metadata.annotations
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    reinvocationPolicy: Never
    timeoutSeconds: 5
