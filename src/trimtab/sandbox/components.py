"""How each program of the control plane is configured, and how its log is read.

Paths count from the private folder, in which they all run. That also keeps a socket's path below
the system's limit of about a hundred bytes, however deep the folder is.
"""

import re

ETCD, API_SERVER, CONTROLLER_MANAGER = "etcd", "kube-apiserver", "kube-controller-manager"
PROGRAMS = (ETCD, API_SERVER, CONTROLLER_MANAGER)
START_SECONDS = 120
SERVICE_RANGE = "10.96.0.0/16"
# By default, Go spends a third of their time on collecting a small heap. It does so again near the
# limit, so the user's own settings come first.
GO_SETTINGS = {"GOGC": "400", "GOMEMLIMIT": "768MiB"}

# etcd wants a port in every address, and makes it part of the socket's name.
ETCD_SOCKET = "etcd-clients:0"
_PEERS = "unix://etcd-peers:0"

EGRESS_FILE = "egress.json"
# Every connection that an object can make the API server open (to a webhook, an aggregated API,
# a node, a pod or a Service) goes through a proxy that does not exist.
EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": name,
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": "the-sandbox-has-no-network"}},
            },
        }
        for name in ("cluster", "controlplane")
    ],
}

_ADMISSION_OFF = (
    "MutatingAdmissionWebhook",
    "ValidatingAdmissionWebhook",
    # These wait for node and storage controllers, which do not run here.
    "TaintNodesByCondition",
    "StorageObjectInUseProtection",
    "PersistentVolumeClaimResize",
)

# Not the volume binder, which would call a simulated claim Lost; nor those that look after nodes,
# addresses or metrics.
_CONTROLLERS = (
    *("deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset"),
    *("job", "cronjob", "ttl-after-finished", "disruption", "resourcequota"),
    *("namespace", "garbage-collector", "clusterrole-aggregation"),
    *("serviceaccount", "serviceaccount-token", "root-ca-certificate-publisher"),
)

_FATAL = re.compile(
    r"""^(Error:|error:|panic:|fatal|flag provided|F\d{4} )|"level":"(fatal|panic)"""
)
_ERROR = re.compile(r"""^E\d{4} |"level":"error""")
_LINE_LENGTH = 500


def etcd_flags() -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls=unix://{ETCD_SOCKET}",
        f"--advertise-client-urls=unix://{ETCD_SOCKET}",
        f"--listen-peer-urls={_PEERS}",
        f"--initial-advertise-peer-urls={_PEERS}",
        f"--initial-cluster=default={_PEERS}",
        "--unsafe-no-fsync",
        # A single member has nobody to wait for.
        "--heartbeat-interval=10",
        "--election-timeout=100",
        "--enable-grpc-gateway=false",
        "--logger=zap",
        "--log-level=error",
    ]


def api_server_flags(port: int) -> list[str]:
    return [
        f"--etcd-servers=unix://{ETCD_SOCKET}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=keys/server.crt",
        "--tls-private-key-file=keys/server.key",
        "--token-auth-file=keys/tokens.csv",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-key-file=keys/accounts.key",
        "--service-account-signing-key-file=keys/accounts.key",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        "--allow-privileged",
        f"--disable-admission-plugins={','.join(_ADMISSION_OFF)}",
        f"--egress-selector-config-file={EGRESS_FILE}",
        # With etcd 3.4, such watches fail in mid-stream.
        "--feature-gates=WatchList=false",
        "--profiling=false",
    ]


def controller_manager_flags(kubeconfig: str) -> list[str]:
    return [
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        f"--controllers={','.join(f'{name}-controller' for name in _CONTROLLERS)}",
        "--service-account-private-key-file=keys/accounts.key",
        "--root-ca-file=keys/ca.crt",
        "--kube-api-qps=1000",
        "--kube-api-burst=1000",
    ]


def telling_line(log: str) -> str:
    """The line that best says why a component ended."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    for pattern in (_FATAL, _ERROR):
        if found := [line for line in lines if pattern.search(line)]:
            return found[-1][:_LINE_LENGTH]
    return lines[-1][:_LINE_LENGTH] if lines else "its log is empty"
