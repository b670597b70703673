- {op: add, path: /spec/template/spec/containers/1/args/-, value: --agent-ca-file=/tls/ca.crt}
- {op: add, path: /spec/template/spec/containers/1/volumeMounts/-, value: {name: tls, mountPath: /tls, readOnly: true}}
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: tls
    secret:
      secretName: nodetopo-agent-tls
      items: [{key: ca.crt, path: ca.crt}]
