# Posts each change to the `url` in the Secret confighash-notify. It is the chart's `notify`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --notify-url-file=/etc/confighash/notify/url }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --notify-format=json }
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: { name: notify, mountPath: /etc/confighash/notify, readOnly: true }
      - op: add
        path: /spec/template/spec/volumes/-
        value: { name: notify, secret: { secretName: confighash-notify } }
