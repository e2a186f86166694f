{{- if and (eq .Values.tls.mode "certManager") (not .Values.observe) }}
{{- $name := include "confighash.name" . }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "confighash.metadata" (dict "root" . "suffix" "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "confighash.metadata" (dict "root" . "suffix" "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: confighash-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # A renewed root with the same key still verifies what the old one signed.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "confighash.metadata" (dict "root" . "suffix" "-ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "confighash.metadata" (dict "root" .) | nindent 2 }}
spec:
  secretName: {{ include "confighash.tlsSecret" . }}
  dnsNames: {{ include "confighash.dnsNames" . | splitList "," | toJson }}
  duration: {{ .Values.tls.certManager.duration }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $name)) | toYaml | nindent 4 }}
{{- end }}
