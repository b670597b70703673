{{/* Not empty if pods are routed. `helm upgrade --reuse-values` may lack `route`. */}}
{{- define "nodetopo.routes" -}}
{{- with .Values.scheduler }}{{ if and .enabled (ne (toString .route) "false") (gt (int .replicas) 0) }}yes{{ end }}{{ end -}}
{{- end }}

{{/* The version of MutatingAdmissionPolicy that the cluster serves, if any. `helm template` knows only its version. */}}
{{- define "nodetopo.mutatingPolicyVersion" -}}
{{- $served := .Capabilities.APIVersions -}}
{{- if or ($served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) -}}
admissionregistration.k8s.io/v1
{{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end }}
{{- end }}

{{- define "nodetopo.routeMetadata" -}}
name: {{ include "nodetopo.prefix" . }}-route
labels:
  {{- include "nodetopo.labels" (list . "route") | nindent 2 }}
{{- end }}

{{/* The new pods that could be pinned, and would go to the default scheduler. */}}
{{- define "nodetopo.routeMatch" -}}
failurePolicy: Ignore # an error in the policy never blocks a pod
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods]
  namespaceSelector:
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ include "nodetopo.namespace" . }}]}
      - {key: nodetopo.io/route, operator: NotIn, values: ["false"]}
  objectSelector:
    matchExpressions:
      - {key: nodetopo.io/route, operator: NotIn, values: ["false"]}
matchConditions:
  - name: for-the-default-scheduler
    expression: >-
      object.spec.?schedulerName.orValue("") in ["", "default-scheduler"] && object.spec.?nodeName.orValue("") == ""
  # A new node may need a DaemonSet's pod, such as the network's, before the agent can run there.
  - name: not-of-a-daemon-set
    expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'
  # It has claims or devices, or is Guaranteed. The API server sets status.qosClass only after this.
  - name: could-be-pinned
    expression: |-
      [dyn(object.spec)].exists(spec,
        size(spec.?resourceClaims.orValue([])) > 0 ||
        [(spec.containers + spec.?initContainers.orValue([])).map(each, each.?resources.orValue({}))].exists(containers,
          containers.exists(each, each.?limits.orValue({}).exists(name,
            name.contains("/") && (!name.contains("kubernetes.io/") || name.startsWith("deviceclass.resource.")))) ||
          (size(spec.?resources.?limits.orValue({})) > 0 ? [spec.resources] : containers).all(each,
            ["cpu", "memory"].all(name,
              name in each.?limits.orValue({}) &&
              quantity(string(each.?requests[?name].orValue(each.limits[name])))
                .compareTo(quantity(string(each.limits[name]))) == 0))))
{{- end }}
