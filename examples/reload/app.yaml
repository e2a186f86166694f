# A workload that mounts a ConfigMap, and reads the file again whenever it needs it.
apiVersion: v1
kind: Namespace
metadata:
  name: monitor
  labels:
    confighash.dev/enabled: 'true'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rules
  namespace: monitor
data:
  threshold: '10'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watcher
  namespace: monitor
  annotations:
    confighash.dev/reload-sources: configmap/rules
spec:
  selector:
    matchLabels:
      app: watcher
  template:
    metadata:
      labels:
        app: watcher
    spec:
      containers:
        - name: watcher
          image: busybox:1.37
          command: [sh, -c, 'while sleep 5; do cat /etc/rules/threshold; done']
          volumeMounts:
            - name: rules
              mountPath: /etc/rules
      volumes:
        - name: rules
          configMap:
            name: rules
