"""The lab: a real etcd, API server and kubelets on described hardware, in namespaces that reach nothing else.

    from tests.lab import truth
    from tests.lab.hardware import two_sockets
    from tests.lab.pods import container, pod
    from tests.lab.waiting import until

    def test_a_pod_takes_cpus(lab):
        node = lab.add_node("n0", two_sockets())
        node.start_agent()
        node.run(pod("a", {"cpu": 4, "memory": "1Gi"}))
        until(lambda: not truth.differences(truth.free(node), lab.topology("n0")), "exact zones")

Fixtures
    lab           The worker's shared Cluster, with the CRD. Every process, node and API object that a test adds goes
                  at its end, whoever created it, so names may repeat. Edits to older objects are not undone.
    fresh_lab     A Cluster of the test's own, without the CRD. It costs an API server's start.
    shared_lab    For wider fixtures: `with shared_lab.scope(): yield ...`.
    spawn         `spawn(name, command, **env)` for tests with no cluster.
    shared_data   The directory of other projects' files, or a skip.
    Tests marked `online` need the package index and run only under `pytest -m online`, outside the namespaces.

Cluster (cluster.py, api.py)
    url, ip, cert, key, kubeconfig, dir, http (a requests session, as admin)
    get(path), find(path) -> None if absent, create(path, body), patch(path, body), delete(path)
    add(manifest), path_of(manifest), delete_pod(name, namespace), topology(node_name)
    apply(file, or directory with a kustomization), install_crd(), kubectl(*args, text=)
    new_user(), write_kubeconfig(name, token), service_account_token(namespace, name), calls(user)
    stop_apiserver(), start_apiserver(), restart_apiserver(*flags)
    start_scheduler(*flags), start_controller_manager(controllers)
    add_node(name, machine, ipv6=False, **kubelet_config), spawn(name, command, **env)

Node (node.py)
    name, ip, url, sysfs, state, socket, config, config_file, static_pods, kubelet, runtime, plugins
    run(pod), bind(pod), pods(), status(), podresources(method), add_devices(resource, devices), stop(), start()
    start_agent(*flags, kubeconfig=None, secure=False) -> Agent, without waiting for it

Process (processes.py) is a Popen with `log`, `stop()` and `until(check, what)`; a failed test shows each log's tail.
A Server adds `url` and `get(path)`, which returns the requests.Response. An Agent adds `user` and `token_file`.

Also: processes.free_port(), programs.path(name), peers.program(name), scenarios.SCENARIOS[name].add_node(lab).
A container's command may be ["exit", CODE] or ["sleep", SECONDS]. A pod's IP is its node's.
A script calls isolation.isolate() first, and then `with Cluster() as lab:`.

Environment: LAB_LOGS=DIR keeps the logs, LAB_KUBERNETES=1.33.4 selects another release, and PEERS=DIR holds the
peers' programs. `python -m tests.lab.programs` fetches the lab's own.
"""
