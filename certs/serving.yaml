apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: confighash
spec:
  secretName: confighash-tls
  dnsNames: [confighash.confighash-system.svc, confighash.confighash-system.svc.cluster.local]
  duration: 2160h
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    kind: Issuer
    name: confighash-ca
