apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: confighash-self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: confighash-ca
spec:
  isCA: true
  commonName: confighash-ca
  secretName: confighash-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # A renewed root with the same key still verifies what the old one signed.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: confighash-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: confighash-ca
spec:
  ca:
    secretName: confighash-ca
