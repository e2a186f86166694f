# A database's proxy and its client, which read the same password. The client takes a new one last.
apiVersion: v1
kind: Namespace
metadata:
  name: orders
  labels:
    confighash.dev/enabled: 'true'
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: orders
stringData:
  password: example-one
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: proxy
  namespace: orders
spec:
  selector:
    matchLabels:
      app: proxy
  template:
    metadata:
      labels:
        app: proxy
    spec:
      containers:
        - name: proxy
          image: busybox:1.37
          command: [sleep, infinity]
          envFrom:
            - secretRef:
                name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: client
  namespace: orders
  annotations:
    confighash.dev/order: '1'
spec:
  selector:
    matchLabels:
      app: client
  template:
    metadata:
      labels:
        app: client
    spec:
      containers:
        - name: client
          image: busybox:1.37
          command: [sleep, infinity]
          envFrom:
            - secretRef:
                name: db
