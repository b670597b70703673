- {op: add, path: /spec/template/spec/containers/1/args/-, value: --agent-ca-file=/tls/ca.crt}
- {op: add, path: /spec/template/spec/containers/1/args/-, value: --agent-token-file=/agent-token/token}
- op: add
  path: /spec/template/spec/containers/1/volumeMounts
  value:
    - {name: tls, mountPath: /tls, readOnly: true}
    - {name: agent-token, mountPath: /agent-token, readOnly: true}
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: tls
    secret:
      secretName: nodetopo-agent-tls
      items: [{key: ca.crt, path: ca.crt}]
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: agent-token
    projected:
      sources:
        - serviceAccountToken: {path: token, audience: nodetopo, expirationSeconds: 3600}
