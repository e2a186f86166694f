# A deploy holds a seat in the API server while it waits for the webhook, and the webhook needs
# seats for its reads. At the same priority as other ServiceAccounts, it would queue behind them.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: confighash
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration:
    name: workload-high
  distinguisherMethod:
    type: ByNamespace
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: confighash
            namespace: confighash-system
      resourceRules:
        - verbs: [get, list, watch]
          apiGroups: ['']
          resources: [configmaps, secrets, namespaces]
          namespaces: ['*']
          clusterScope: true
        - verbs: [get, create, update]
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ['*']
