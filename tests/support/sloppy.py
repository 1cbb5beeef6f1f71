"""Manifests that a plain server-side apply refuses or reads differently, and that Flux accepts.

Each case is one object. `live` is part of what Flux made of it, with None for a field that is
absent, and `warns` is the paths that Trimtab warns about.
"""

from dataclasses import dataclass, field

from trimtab.formats import yaml


@dataclass(frozen=True)
class Case:
    name: str
    type: str
    body: str
    live: dict = field(default_factory=dict)
    warns: tuple[str, ...] = ()

    def manifest(self, namespace):
        api_version, kind = self.type.split()
        obj = {"apiVersion": api_version, "kind": kind, **yaml.load(self.body)}
        identity = {"name": self.name, "namespace": namespace}
        return obj | {"metadata": obj.get("metadata", {}) | identity}


def workload(spec="", pod="", container=""):
    return f"""
spec: {{
  selector: {{matchLabels: {{app: a}}}}, {spec and spec + ","}
  template: {{
    metadata: {{labels: {{app: a}}, creationTimestamp: null}},
    spec: {{containers: [{{name: main, image: app, {container}}}], {pod}}}}}}}
"""


def job(pod=""):
    spec = f"{{restartPolicy: Never, containers: [{{name: a, image: a}}], {pod}}}"
    return f"{{template: {{spec: {spec}}}}}"


DEPLOYMENT = "apps/v1 Deployment"
POD = "spec.template.spec"
MAIN = f"{POD}.containers[0]"

ACCEPTED = [
    Case("clean", DEPLOYMENT, workload(container="ports: [{containerPort: 80}], resources: {}")),
    Case(
        "unknown-keys",
        DEPLOYMENT,
        workload("replica: 3", "imagePullPolicy: Never", "Args: [a], env: [{name: A, valu: b}]"),
        {"spec.replicas": 1, f"{MAIN}.args": None, f"{MAIN}.env": [{"name": "A"}]},
        ("spec.replica", f"{POD}.imagePullPolicy", f"{MAIN}.Args", f"{MAIN}.env[0].valu"),
    ),
    Case(
        "unknown-at-the-top",
        "v1 ConfigMap",
        "{metadata: {label: {a: b}}, spec: {a: b}, data: {replica: '1', status: '', value: ''}}",
        {"data": {"replica": "1", "status": "", "value": ""}},
        ("metadata.label", "spec"),
    ),
    Case(
        "unknown-in-atomic-parts",
        DEPLOYMENT,
        workload(
            pod="tolerations: [{operator: Exists, why: x}],"
            "volumes: [{name: v, emptyDir: {size: 1}}]"
        ),
        {f"{POD}.tolerations": [{"operator": "Exists"}], f"{POD}.volumes[0].emptyDir": {}},
        (f"{POD}.tolerations[0].why", f"{POD}.volumes[0].emptyDir.size"),
    ),
    Case(
        "null-fields",
        DEPLOYMENT,
        workload(
            "replicas: null, strategy: null",
            "volumes: null, affinity: null, nodeSelector: null, imagePullSecrets: [{name: null}]",
            "resources: {limits: null}, env: [{name: A, value: null}], securityContext: null",
        ),
        {"spec.replicas": 1, f"{POD}.affinity": None, f"{MAIN}.env": [{"name": "A"}]},
    ),
    Case(
        "null-members",
        DEPLOYMENT,
        workload(
            pod="nodeSelector: {disk: null}, securityContext: {supplementalGroups: [null]},"
            "imagePullSecrets: [null]",
            container="args: [a, null], resources: {requests: {cpu: null}}",
        ),
        {
            f"{MAIN}.args": ["a", ""],
            f"{MAIN}.resources": {"requests": {"cpu": "0"}},
            f"{POD}.nodeSelector": {"disk": ""},
            f"{POD}.securityContext.supplementalGroups": [0],
        },
        (
            f"{MAIN}.args[1]",
            f"{MAIN}.resources.requests.cpu",
            f"{POD}.nodeSelector.disk",
            f"{POD}.securityContext.supplementalGroups[0]",
            f"{POD}.imagePullSecrets[0]",
        ),
    ),
    Case("null-data", "v1 ConfigMap", "{data: {a: null}, binaryData: {b: null}}",
         {"data": {"a": ""}}, ("data.a", "binaryData.b")),
    Case(
        "null-secret-data",
        "v1 Secret",
        "{data: {a: null}, stringData: {b: null}}",
        {"data": {"a": "", "b": ""}},
        ("data.a", "stringData.b"),
    ),
    Case(
        "string-data",
        "v1 Secret",
        "{type: '', data: {a: b2xk, b: a2VwdA==}, stringData: {a: new, c: é}}",
        {"data": {"a": "bmV3", "b": "a2VwdA==", "c": "w6k="}, "type": "Opaque"},
    ),
    Case("wrapped-base64", "v1 Secret", 'data: {a: "b2\\nxk\\n"}', {"data": {"a": "b2xk"}}),
    Case(
        "empty-values",
        DEPLOYMENT,
        workload(
            "paused: false, minReadySeconds: 0, strategy: {type: ''}",
            "hostNetwork: false, nodeSelector: {}, tolerations: [], serviceAccountName: '',"
            "imagePullSecrets: [{name: ''}], volumes: [{name: v, emptyDir: {medium: ''}}]",
            "env: [{name: A, value: ''}], args: [], imagePullPolicy: '', tty: false,"
            "ports: [{containerPort: 80, protocol: '', hostPort: 0, name: ''}],"
            "volumeMounts: [{name: v, mountPath: /v, readOnly: false, subPath: ''}],"
            "livenessProbe: {httpGet: {port: 80, path: ''}, initialDelaySeconds: 0}",
        ),
        {f"{MAIN}.ports": [{"containerPort": 80, "protocol": "TCP"}]},
    ),
    Case(
        "deliberate-zeros",
        DEPLOYMENT,
        workload(
            "replicas: 0, revisionHistoryLimit: 0",
            "affinity: {}, automountServiceAccountToken: false, terminationGracePeriodSeconds: 0,"
            "dnsConfig: {options: [{name: a, value: ''}]},"
            "volumes: [{name: v, csi: {driver: d, readOnly: false}}]",
            "securityContext: {privileged: false, runAsUser: 0}",
        ),
        {
            "spec.replicas": 0,
            f"{POD}.affinity": {},
            f"{POD}.volumes[0].csi.readOnly": False,
            f"{POD}.dnsConfig.options[0].value": "",
            f"{MAIN}.securityContext": {"privileged": False, "runAsUser": 0},
        },
    ),
    Case(
        "numbers",
        DEPLOYMENT,
        workload("replicas: 2.0", container="resources: {limits: {cpu: 0.5, memory: 1024Mi}}"),
        {"spec.replicas": 2, f"{MAIN}.resources.limits": {"cpu": "500m", "memory": "1Gi"}},
    ),
    Case(
        "init-ports",
        "apps/v1 DaemonSet",
        workload(
            "replicas: 2", "initContainers: [{name: i, image: i, ports: [{containerPort: 1}]}]"
        ),
        {"spec.updateStrategy.type": "RollingUpdate"},
        ("spec.replicas",),
    ),
    Case(
        "claim-templates",
        "apps/v1 StatefulSet",
        workload(
            "strategy: {type: Recreate}, updateStrategy: {rollingUpdate: {partition: 0}},"
            "volumeClaimTemplates: [{metadata: {name: d, annotations: {}}, spec: {"
            "storageClassName: '', selector: null, accessModes: [ReadWriteOnce], size: 1,"
            "resources: {requests: {storage: 1Gi}}}}]"
        ),
        {"spec.volumeClaimTemplates[0].spec.storageClassName": ""},
        ("spec.strategy", "spec.volumeClaimTemplates[0].spec.size"),
    ),
    Case("job", "batch/v1 Job", f"spec: {job('backoffLimit: 1')}", {"spec.backoffLimit": 6},
         (f"{POD}.backoffLimit",)),
    Case(
        "cron-job",
        "batch/v1 CronJob",
        f"spec: {{schedule: '@daily', timezone: UTC, jobTemplate: {{spec: {job()}}}}}",
        {"spec.timeZone": None},
        ("spec.timezone",),
    ),
    Case(
        "service",
        "v1 Service",
        """
        spec: {clusterIP: '', type: '', externalIPs: [], selector: {app: null},
               ports: [{port: 80, nodePort: 0, containerPort: 8080}]}
        status: {loadBalancer: {}}
        """,
        {"spec.ports": [{"port": 80, "protocol": "TCP", "targetPort": 80}]},
        ("spec.selector.app", "spec.ports[0].containerPort"),
    ),
    Case(
        "blank-service",
        "v1 Service",
        "spec: {ports: [{port: 80, targetPort: ''}], selector: {}, sessionAffinity: ''}",
        {"spec.selector": None},
    ),
    Case(
        "claim",
        "v1 PersistentVolumeClaim",
        """
        spec: {storageClassName: '', volumeName: '', accessModes: [ReadWriteOnce],
               resources: {requests: {storage: 1}}}
        status: {phase: Bound}
        """,
        {"spec.storageClassName": ""},
        ("status",),
    ),
    Case(
        "account",
        "v1 ServiceAccount",
        "{secrets: [], imagePullSecrets: [], automountServiceAccountToken: false, spec: {}}",
        {"secrets": None, "automountServiceAccountToken": False},
        ("spec",),
    ),
    Case(
        "binding",
        "rbac.authorization.k8s.io/v1 RoleBinding",
        "{roleRef: {kind: Role, name: a, namespace: b},"
        "subjects: [{kind: User, name: a, apiGroup: ''}]}",
        {"roleRef.namespace": None},
        ("roleRef.namespace",),
    ),
    Case("deny-all", "networking.k8s.io/v1 NetworkPolicy", "spec: {podSelector: null, egress: []}",
         {"spec.policyTypes": ["Ingress"]}),
    Case(
        "allow-all",
        "networking.k8s.io/v1 NetworkPolicy",
        "spec: {ingress: [null, {from: [{namespaceSelector: {matchLabels: {}}}], ports: []}]}",
        {"spec.ingress": [{}, {"from": [{"namespaceSelector": {}}]}]},
        ("spec.ingress[0]",),
    ),
    Case(
        "ingress",
        "networking.k8s.io/v1 Ingress",
        """
        spec: {tls: [], ingressClass: x, rules: [{host: '', http: {paths: [
          {path: /, pathType: Prefix,
           backend: {service: {name: a, port: {name: http, number: 0}}}}]}}]}
        """,
        {"spec.ingressClassName": None},
        ("spec.ingressClass",),
    ),
    Case(
        "autoscaler",
        "autoscaling/v2 HorizontalPodAutoscaler",
        """
        spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}, maxReplicas: 2,
               metrics: [], targetCPUUtilizationPercentage: 50}
        """,
        {"spec.metrics[0].resource.target.averageUtilization": 80},
        ("spec.targetCPUUtilizationPercentage",),
    ),
    Case("budget", "policy/v1 PodDisruptionBudget",
         "spec: {minAvailable: null, maxUnavailable: 0, selector: {}}",
         {"spec": {"maxUnavailable": 0, "selector": {}}}),
    Case(
        "limits",
        "v1 LimitRange",
        "spec: {limits: [{type: Container, max: {}, min: {cpu: null}, defaults: {cpu: 1}}]}",
        {"spec.limits[0].min": {"cpu": "0"}},
        ("spec.limits[0].min.cpu", "spec.limits[0].defaults"),
    ),
    Case(
        "webhook",
        "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration",
        """
        webhooks:
        - {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], rules: [],
           clientConfig: {caBundle: '', url: 'https://127.0.0.1/'}, timeout: 5}
        """,
        {"webhooks[0].clientConfig.caBundle": None},
        ("webhooks[0].timeout",),
    ),
    Case("sloppy-namespace", "v1 Namespace", "metadata: {annotations: {}, finalizers: null}",
         {"spec.finalizers": ["kubernetes"]}),
    Case("storage-class", "storage.k8s.io/v1 StorageClass",
         "{provisioner: a, parameters: {type: '', b: null}, mountOptions: [], default: true}",
         {"parameters": {"type": "", "b": ""}}, ("parameters.b", "default")),
    Case(
        "things.sloppy.example.com",
        "apiextensions.k8s.io/v1 CustomResourceDefinition",
        """
        spec:
          group: sloppy.example.com
          names: {kind: Thing, plural: things}
          scope: Cluster
          versions:
          - {name: v1, served: false, storage: true, schema: {openAPIV3Schema: {type: object}}}
          conversion:
            strategy: Webhook
            webhook:
              conversionReviewVersions: [v1]
              clientConfig: {caBundle: Cg==, url: 'https://127.0.0.1/'}
        status: {acceptedNames: {kind: '', plural: ''}, conditions: [], storedVersions: []}
        """,
        {"spec.conversion.webhook.clientConfig.caBundle": None},
        ("spec.conversion.webhook.clientConfig.caBundle",),
    ),
]  # fmt: skip

REFUSED = [
    Case("number-for-text", DEPLOYMENT, workload(container="env: [{name: A, value: 1}]")),
    Case("text-for-number", DEPLOYMENT, workload("replicas: '2'")),
    Case("bad-quantity", DEPLOYMENT, workload(container="resources: {limits: {memory: 1GB}}")),
    Case("env-twice", DEPLOYMENT, workload(container="env: [{name: A}, {name: A}]")),
    Case("wrong-and-unknown", DEPLOYMENT, workload("replica: 1, paused: 'no'")),
    Case("number-in-secret", "v1 Secret", "stringData: {port: 5432}"),
    Case("role", "rbac.authorization.k8s.io/v1 Role", "rule: []"),
]
