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
