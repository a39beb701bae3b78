"""The chart: in a real API server, and with the real program on what it renders.

No kubelet runs, so `Node` does a kubelet's part: it turns secrets and claims into directories.
"""

import base64
import contextlib
import json
import re
import secrets
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import PROGRAM, ROOT, TIMEOUT, Server, environment, free_ports, run, tool
from manual import example
from secured import Authority
from services import output, running
from valkey import Valkey

CHART = ROOT / "helm/factord"
EVERYTHING = {
    "tls": {"secret": "server-tls", "mutual": True, "clientSecret": "client-tls"},
    "gpu": {"count": 2, "runtimeClassName": "nvidia"},
    "serviceMonitor": {"enabled": True},
    "alerts": {"enabled": True, "labels": {"release": "monitoring"}},
    "dashboard": {"enabled": True},
    "backup": {"enabled": True, "claim": "backups", "keep": 2},
    "extraArgs": ["--keep-checkpoints=3"],
    "env": [{"name": "CUDA_MODULE_LOADING", "value": "LAZY"}],
    "envFrom": [{"configMapRef": {"name": "tuning"}}],
    "podLabels": {"team": "shop"},
}
OPEN = {
    "auth": {"allowAnonymous": True},
    "persistence": {"existingClaim": "own"},
    "backup": {"enabled": True, "claim": "backups", "models": ["shop"], "keep": 2},
}
CLUSTER = {
    "cluster": {"store": "valkey://valkey:6379", "passwordSecret": "valkey", "drainSeconds": 1},
    "tls": {"secret": "server-tls"},
}
each_setup = pytest.mark.parametrize(
    "values", [{}, EVERYTHING, OPEN], ids=["default", "all", "open"]
)


def render(values):
    """By kind."""
    text = output(
        "helm", "template", "factord", CHART, "-n", "shop", "-f-", stdin=json.dumps(values)
    )
    return {document["kind"]: document for document in yaml.safe_load_all(text) if document}


def pods(objects):
    """Their specs, by kind."""
    found = {"Pod": objects["Pod"]["spec"]}
    for kind in objects.keys() & {"StatefulSet", "Deployment"}:
        found[kind] = objects[kind]["spec"]["template"]["spec"]
    if "CronJob" in objects:
        found["CronJob"] = objects["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    return found


@each_setup
def test_helm_lint_passes(values, tmp_path):
    (tmp_path / "values.yaml").write_text(json.dumps(values))
    assert "0 chart(s) failed" in output(
        "helm", "lint", "--strict", CHART, "-f", tmp_path / "values.yaml"
    )


def test_the_chart_has_the_programs_version_and_its_options_take_effect():
    objects, version = render(EVERYTHING), run("--version").stdout.split()[1]
    (container,) = pods(objects)["StatefulSet"]["containers"]
    assert container["image"] == f"factord:{version}-cuda"
    assert container["resources"]["limits"] == {"memory": "2Gi", "nvidia.com/gpu": 2}
    assert (container["env"], container["envFrom"]) == (EVERYTHING["env"], EVERYTHING["envFrom"])
    (node,) = pods(render(CLUSTER | {"env": EVERYTHING["env"]}))["Deployment"]["containers"]
    assert [each["name"] for each in node["env"]] == ["POD_IP", "CUDA_MODULE_LOADING"]
    rules = objects["PrometheusRule"]["spec"]["groups"][0]["rules"]
    assert all('job="factord", namespace="shop"' in rule["expr"] for rule in rules)
    assert (
        objects["ConfigMap"]["data"]["factord.json"] == (CHART / "files/dashboard.json").read_text()
    )

    selector = objects["Service"]["spec"]["selector"].items()
    assert selector <= objects["StatefulSet"]["spec"]["template"]["metadata"]["labels"].items()
    assert not selector <= objects["Pod"]["metadata"]["labels"].items()
    monitored = objects["ServiceMonitor"]["spec"]["selector"]["matchLabels"]
    assert monitored.items() <= objects["Service"]["metadata"]["labels"].items()


def test_the_files_for_tls_to_valkey_come_from_their_secrets():
    values = {"store": "valkeys://valkey", "caSecret": "trust", "certificateSecret": "identity"}
    pod = pods(render(CLUSTER | {"cluster": CLUSTER["cluster"] | values}))["Deployment"]
    (container,) = pod["containers"]
    secrets = {each["name"]: each.get("secret", {}).get("secretName") for each in pod["volumes"]}
    mounted = {each["mountPath"]: secrets[each["name"]] for each in container["volumeMounts"]}
    flags = dict(flag.split("=", 1) for flag in container["args"] if "=" in flag)
    folders = [flags[f"--store-{name}"].rpartition("/")[0] for name in ("ca", "cert", "key")]
    assert [mounted[folder] for folder in folders] == ["trust", "identity", "identity"]


def test_a_cluster_risks_its_writes_only_if_the_values_say_so():
    def risks(**values):
        objects = render(CLUSTER | {"cluster": CLUSTER["cluster"] | values})
        (container,) = pods(objects)["Deployment"]["containers"]
        return [flag for flag in container["args"] if flag.startswith("--store-allow")]

    assert risks() == []
    assert risks(storeAllowNoAof=True) == ["--store-allow-no-aof"]
    assert risks(storeAllowNoReplica=True) == ["--store-allow-no-replica"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("replicas=2", "replicas must be 0 or 1"),
        ("persistence.accessMode=ReadWriteMany", "two servers could write one model"),
        ("replicaCount=2", "replicaCount"),
        ("durability=fast", "durability"),
        ("cluster.store=valkey://me:secret@a:1", "store"),
        ("cluster.store=valkey://a:1,durability=none", "Valkey keeps the models"),
        ("cluster.store=valkey://a:1,replicas=3", "cluster.autoscaling.minReplicas"),
        ("cluster.store=redis://a:1,cluster.caSecret=a", "with valkeys://"),
        ("cluster.passwordSecret=a", "needs cluster.store"),
        ("tls.mutual=true", "tls.mutual needs"),
        ("backup.enabled=true", "backup.claim must name"),
        ("auth.allowAnonymous=true,auth.existingSecret=a", "not both"),
    ],
)
def test_unsafe_values_are_refused(setting, cause):
    with pytest.raises(AssertionError, match=cause):
        output("helm", "template", CHART, "--set", setting)


class Node:
    def __init__(self, place, objects):
        self.place = place
        authority = Authority(place / "authority")
        self.authority = authority
        self.secrets = {"valkey": {"password": b"open sesame"}}
        for side in ("server", "client"):
            files = (*authority.issue(side, "DNS:factord.shop.svc"), authority.certificate)
            names = ("tls.crt", "tls.key", "ca.crt")
            self.secrets[f"{side}-tls"] = dict(zip(names, map(Path.read_bytes, files), strict=True))
        if secret := objects.get("Secret"):
            data = {key: base64.b64decode(text) for key, text in secret["data"].items()}
            self.secrets[secret["metadata"]["name"]] = data

    def files_of(self, volume):
        if "secret" in volume:
            return self.secrets[volume["secret"]["secretName"]]
        sources = [each["secret"] for each in volume.get("projected", {}).get("sources") or []]
        return {
            item["path"]: self.secrets[s["name"]][item["key"]]
            for s in sources
            for item in s["items"]
        }

    def prepare(self, pod):
        """The container's arguments and variables, with its mounts moved to this machine."""
        (container,) = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod.get("volumes") or []}
        for mount in container["volumeMounts"]:
            directory = self.place / mount["mountPath"][1:]
            directory.mkdir(parents=True, exist_ok=True)
            for name, content in self.files_of(volumes.get(mount["name"], {})).items():
                (directory / name).write_bytes(content)

        def moved(text):
            return re.sub(r"(^|=)(?=/)", rf"\g<1>{self.place}", text)

        variables = {
            each["name"]: moved(each.get("value", "")) for each in container.get("env", [])
        }
        return container.get("command", [PROGRAM]) + list(map(moved, container["args"])), variables

    def serve(self, pod):
        """On loopback."""
        (_, command, *flags), _ = self.prepare(pod)
        settings = dict(flag.partition("=")[::2] for flag in flags)
        ports = {port["name"]: port["containerPort"] for port in pod["containers"][0]["ports"]}
        assert command == "serve"
        assert [settings["--listen"], settings["--http"]] == [
            f"[::]:{ports[n]}" for n in ("grpc", "http")
        ]
        assert settings.get("--advertise") in (None, f"$(POD_IP):{ports['grpc']}")
        local = ("--listen=", "--http=", "--data=", "--advertise=")
        own = [flag for flag in flags if not flag.startswith(local)]
        return Server(Path(settings["--data"]), *own)

    def run(self, pod, server):
        command, variables = self.prepare(pod)
        assert variables["FACTORD_SERVER"] == "factord:7070"
        variables = environment(**variables | {"FACTORD_SERVER": server.grpc})
        variables["PATH"] = f"{Path(PROGRAM).parent}:{variables['PATH']}"
        return subprocess.run(
            command, env=variables, capture_output=True, text=True, timeout=TIMEOUT
        )


@each_setup
def test_the_program_runs_on_the_rendered_arguments(values, tmp_path, orders):
    objects = render(values)
    specs, node = pods(objects), Node(tmp_path, objects)
    server = node.serve(specs["StatefulSet"])
    try:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            path = specs["StatefulSet"]["containers"][0][probe]["httpGet"]["path"]
            assert server.request("GET", path) == (200, "ok\n")
        assert (server.request("GET", "/metrics")[0] == 200) == (values is OPEN)
        tested = node.run(specs["Pod"], server)
        assert tested.returncode == 0, tested.stderr
        if "CronJob" in specs:
            server.client_variables = node.prepare(specs["CronJob"])[1] | {
                "FACTORD_SERVER": server.grpc
            }
            assert (node.run(specs["CronJob"], server).returncode != 0) == (
                values is OPEN
            )  # No "shop".
            server.output("fit", "shop", orders, "--factors=2")
            for _ in range(3):
                server.output("train", "shop", "-", stdin="u1,1\n")
                assert node.run(specs["CronJob"], server).returncode == 0
            _, latest = sorted((tmp_path / "backup/shop").iterdir())
            server.output("import", "copy", latest)
            assert (
                server.json("score", "copy", "u1", 1)["scores"]
                == server.json("score", "shop", "u1", 1)["scores"]
            )
    finally:
        server.stop()


def test_two_nodes_run_on_the_arguments_of_cluster_mode(tmp_path):
    with contextlib.ExitStack() as stack:
        valkey = Valkey(tmp_path / "valkey", password="open sesame")
        stack.callback(valkey.kill)
        objects = render(CLUSTER | {"cluster": CLUSTER["cluster"] | {"store": valkey.url()}})
        specs, node = pods(objects), Node(tmp_path, objects)
        first = node.serve(specs["Deployment"])
        stack.callback(first.stop)
        second = Server(tmp_path / "second", *first.flags)
        stack.callback(second.stop)
        assert node.run(specs["Pod"], second).returncode == 0
        for server in (first, second):
            server.token = node.secrets["factord-tokens"]["admin"].decode()
            server.tls = node.authority.client_context()
            server.tls.check_hostname = False
        first.call("CreateModel", model="ps")
        assert (
            second.call("CreateTable", model="ps", table="w", spec={"width": 1})["version"] == "2"
        )
        assert first.metric("factord_model_writer") == 1


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Runs helm or kubectl on an API server that knows the Prometheus operator's kinds by name."""
    place, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex(16)
    authority = Authority(place / "authority")
    certificate, key = authority.issue("api")
    (place / "tokens.csv").write_text(f"{token},test,1,system:masters\n")
    store, peer, port = (
        f"http://127.0.0.1:{free_ports(1)[0]}",
        f"http://127.0.0.1:{free_ports(1)[0]}",
        free_ports(1)[0],
    )
    api = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(authority.certificate),
    }
    config = {
        "clusters": [{"name": "test", "cluster": api}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (place / "config").write_text(json.dumps(config))
    variables = environment(KUBECONFIG=str(place / "config"), HOME=str(place), no_proxy="127.0.0.1")

    def command(*arguments, stdin=None):
        return output(*arguments, stdin=stdin and json.dumps(stdin), env=variables)

    def is_ready():
        probe = [tool("kubectl"), "get", "--raw=/readyz"]
        return subprocess.run(probe, env=variables, capture_output=True).returncode == 0

    etcd = [f"--data-dir={place / 'etcd'}", f"--listen-peer-urls={peer}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    flags = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": place / "tokens.csv",
        "service-account-issuer": api["server"],
        "service-account-key-file": certificate,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.0.0.0/24",
        "disable-admission-plugins": "ServiceAccount,RuntimeClass",
    }
    apiserver = [f"--{name}={value}" for name, value in flags.items()]
    with (
        running(place, "etcd", *etcd, is_ready=lambda: True),
        running(place, "kube-apiserver", *apiserver, is_ready=is_ready),
    ):
        for kind in ("ServiceMonitor", "PrometheusRule"):
            command("kubectl", "create", "-f-", stdin=definition_of(kind))
        command("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield command


def definition_of(kind):
    group, plural = "monitoring.coreos.com", kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@each_setup
def test_an_api_server_takes_it_as_restricted_and_an_upgrade_keeps_the_tokens(cluster, values):
    namespace = f"shop-{secrets.token_hex(4)}"
    cluster("kubectl", "create", "namespace", namespace)
    cluster(
        "kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"
    )

    def create(document):
        cluster(
            "kubectl",
            "create",
            "-n",
            namespace,
            "--dry-run=server",
            "--validate=strict",
            "-f-",
            stdin=document,
        )

    objects = render(values)
    for document in objects.values():
        create(document)
    for spec in pods(objects).values():
        if (
            spec is pods(objects)["StatefulSet"]
            and "volumeClaimTemplates" in objects["StatefulSet"]["spec"]
        ):
            spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}
        create(pod)
    del pod["spec"]["securityContext"]
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        create(pod)

    def install(*settings):
        cluster(
            "helm",
            "upgrade",
            "--install",
            "-n",
            namespace,
            "factord",
            CHART,
            "-f-",
            *settings,
            stdin=values or {"replicas": 1},
        )
        listed = cluster(
            "kubectl",
            "get",
            "secrets",
            "-n",
            namespace,
            "-l=app.kubernetes.io/name=factord",
            "-ojson",
        )
        return [secret["data"] for secret in json.loads(listed)["items"]]

    tokens = install()
    assert len(tokens) == (values is not OPEN)
    assert install("--set=durability=async") == tokens
    assert "--durability=async" in cluster(
        "kubectl", "get", "statefulset", "-n", namespace, "-oyaml"
    )


def test_an_api_server_takes_cluster_mode_with_its_autoscaler_and_its_budget(cluster):
    cluster("kubectl", "create", "namespace", "many")
    cluster(
        "kubectl", "label", "namespace", "many", "pod-security.kubernetes.io/enforce=restricted"
    )
    cluster("helm", "install", "-n", "many", "factord", CHART, "-f-", stdin=CLUSTER)
    listed = cluster("kubectl", "get", "-n", "many", "deployments,statefulsets,hpa,pdb", "-ojson")
    deployment, scaler, budget = (each["spec"] for each in json.loads(listed)["items"])
    assert scaler["scaleTargetRef"] == {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": "factord",
    }
    assert (budget["selector"], budget["maxUnavailable"]) == (deployment["selector"], 1)
    assert deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
    pod["spec"] = deployment["template"]["spec"]
    cluster("kubectl", "create", "-n", "many", "--dry-run=server", "-f-", stdin=pod)

    fixed = CLUSTER["cluster"] | {"autoscaling": {"enabled": False}}
    assert "replicas" not in render(CLUSTER)["Deployment"]["spec"]
    objects = render({"cluster": fixed, "replicas": 3})
    assert objects["Deployment"]["spec"]["replicas"] == 3
    assert "HorizontalPodAutoscaler" not in objects


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("docs/operations.md#kubernetes", "statefulset"),
        ("docs/cluster.md#on-kubernetes", "deployment"),
    ],
)
def test_the_examples_of_an_install(cluster, tmp_path, name, kind):
    """But for `--wait` and `helm test`, which need a node."""
    (tmp_path / "password").write_text("open sesame")
    script = example(name).replace("helm/factord", shlex.quote(str(CHART)))
    script = script.replace("FILE", str(tmp_path / "password")).replace("REGISTRY", "registry")
    script = script.replace(" --wait", "").replace("helm test factord\n", "")
    cluster("kubectl", "create", "namespace", kind)
    for line in script.replace("\\\n", "").splitlines():
        cluster(*shlex.split(line), "-n", kind)

    installed = json.loads(cluster("kubectl", "get", kind, "factord", "-n", kind, "-ojson"))
    pod = installed["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"].startswith("registry/factord:")
    made = cluster("kubectl", "get", "secrets", "-n", kind, "-oname").split()
    needed = {f"secret/{v['secret']['secretName']}" for v in pod["volumes"] if "secret" in v}
    assert set() < needed <= set(made)
