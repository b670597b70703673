{{- if .Values.tls.certManager.enabled }}
{{- if not .Values.tls.enabled }}
{{- fail "tls.certManager.enabled needs tls.enabled=true" }}
{{- end }}
{{- $prefix := include "nodetopo.prefix" . }}
{{- $issuer := .Values.tls.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (print $prefix "-ca") }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "nodetopo.metadata" (list . "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "nodetopo.metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $prefix }}-ca
  secretName: {{ $prefix }}-ca
  duration: 87600h
  # The same key at each renewal, so that what it has signed stays valid.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $prefix }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "nodetopo.metadata" (list . "ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ $prefix }}-ca
{{- end }}
{{- range $component := .Values.aggregator.enabled | ternary (list "agent" "aggregator") (list "agent") }}
{{- $server := list $ $component }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "nodetopo.metadata" $server | nindent 2 }}
spec:
  secretName: {{ include "nodetopo.tlsSecret" $server }}
  dnsNames:
    - {{ include "nodetopo.serverName" $server }}
    {{- if eq $component "aggregator" }}
    - localhost # for a port-forward
    {{- end }}
  privateKey: {algorithm: ECDSA}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
{{- end }}
