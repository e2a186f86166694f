# Three workloads that share a ConfigMap, and fail to start if it holds an unknown log level.
apiVersion: v1
kind: Namespace
metadata:
  name: risky
  labels:
    confighash.dev/enabled: 'true'
  annotations:
    confighash.dev/pin: 'true'
    confighash.dev/on-failure: rollback
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: risky
data:
  LOG_LEVEL: info
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: risky
spec:
  minReadySeconds: 3
  progressDeadlineSeconds: 20
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, 'echo "$LOG_LEVEL" | grep -qxE "info|debug" && exec sleep infinity']
          envFrom:
            - configMapRef:
                name: settings
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  namespace: risky
spec:
  minReadySeconds: 3
  progressDeadlineSeconds: 20
  selector:
    matchLabels:
      app: cart
  template:
    metadata:
      labels:
        app: cart
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, 'echo "$LOG_LEVEL" | grep -qxE "info|debug" && exec sleep infinity']
          envFrom:
            - configMapRef:
                name: settings
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: risky
spec:
  minReadySeconds: 3
  progressDeadlineSeconds: 20
  selector:
    matchLabels:
      app: search
  template:
    metadata:
      labels:
        app: search
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, 'echo "$LOG_LEVEL" | grep -qxE "info|debug" && exec sleep infinity']
          envFrom:
            - configMapRef:
                name: settings
