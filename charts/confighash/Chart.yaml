apiVersion: v2
name: confighash
description: Rolls workloads exactly once when the ConfigMaps and Secrets that they use change
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.29.0-0'
keywords: [admission-webhook, configmap, secret, rollout]
