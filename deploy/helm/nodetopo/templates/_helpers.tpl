{{/* What every object's name begins with. It leaves room for a suffix in a Service's 63 characters. */}}
{{- define "nodetopo.prefix" -}}
{{- contains "nodetopo" .Release.Name | ternary .Release.Name (print .Release.Name "-nodetopo") | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* A component's pods. The programs find each other by these two labels, so no value changes them. */}}
{{- define "nodetopo.selector" -}}
app.kubernetes.io/name: nodetopo
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* An object's labels, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.labels" -}}
{{- $root := first . -}}
{{ include "nodetopo.selector" (last .) }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* The name, namespace and labels of a component's object, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.metadata" -}}
name: {{ include "nodetopo.prefix" (first .) }}-{{ last . }}
namespace: {{ include "nodetopo.namespace" (first .) }}
labels:
  {{- include "nodetopo.labels" . | nindent 2 }}
{{- end }}

{{/* The release's namespace, quoted only if YAML would take it for a number or a boolean. */}}
{{- define "nodetopo.namespace" -}}
{{ toYaml .Release.Namespace }}
{{- end }}

{{/* An image's name, from (list IMAGE-VALUES DEFAULT-TAG). A tag of digits arrives as a number. */}}
{{- define "nodetopo.image" -}}
{{- $tag := (first .).tag | default (last .) -}}
{{ (first .).repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- end }}

{{/* What a container of ours begins with. */}}
{{- define "nodetopo.ownImage" -}}
image: {{ include "nodetopo.image" (list .Values.image .Chart.AppVersion) }}
{{- with .Values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- end }}

{{/* A pod template's metadata, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.podMetadata" -}}
{{- $values := get (first .).Values (last .) -}}
labels:
  {{- include "nodetopo.selector" (last .) | nindent 2 }}
  {{- with $values.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A pod's account, pull secrets and placement, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.podSettings" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
serviceAccountName: {{ include "nodetopo.prefix" $root }}-{{ last . }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.priorityClassName }}
priorityClassName: {{ . }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the pods of both Deployments share, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.replicaSettings" -}}
{{ include "nodetopo.podSettings" . }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "nodetopo.selector" (last .) | nindent 8 }}
securityContext:
  runAsNonRoot: true
  {{- if not (first .).Values.openshift.enabled }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* A Deployment's disruption budget, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodetopo.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nodetopo.selector" (last .) | nindent 6 }}
{{- end }}

{{/* A ClusterRoleBinding for a component's account, from (list ROOT COMPONENT BINDING ROLE).
The commands trust a labelled Service only in a namespace that the aggregator's binding names. */}}
{{- define "nodetopo.binding" -}}
{{- $root := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ index . 2 }}
  labels:
    {{- include "nodetopo.labels" (list $root (index . 1)) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ toYaml (last .) }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "nodetopo.prefix" $root }}-{{ index . 1 }}, namespace: {{ include "nodetopo.namespace" $root }}}
{{- end }}

{{/* A container's resources and security context, from its values. */}}
{{- define "nodetopo.confinement" -}}
resources:
  {{- toYaml (.resources | default dict) | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* The probes of one of our servers, from the seconds between readiness probes. They work with and without TLS. */}}
{{- define "nodetopo.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  initialDelaySeconds: 10
  periodSeconds: 20
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: {{ . }}
  timeoutSeconds: 5
{{- end }}
