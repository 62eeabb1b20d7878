"""A real Kubernetes API server, and a stand-in for the kubelet that runs its pods' commands as local processes."""

import base64
import json
import re
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import yaml
from facility import until
from lab import ROOT

from stack.processes import Processes
from stack.stack import free_port
from stack.tools import cluster_program

CHART = ROOT / "charts" / "phenostream"
KINDS = {
    "keda.sh/v1alpha1": ("ScaledObject", "TriggerAuthentication"),
    "monitoring.coreos.com/v1": ("ServiceMonitor", "PrometheusRule"),
}


def run(program, *arguments, text=None, check=True):
    done = subprocess.run(
        [cluster_program(program), *map(str, arguments)],
        input=text,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert not (check and done.returncode), done.stderr
    return done


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes, ports = folder, Processes(folder), []
        for _ in range(3):
            ports.append(free_port(ports))
        client, peer = (f"http://127.0.0.1:{port}" for port in ports[:2])
        server, token, key = f"https://127.0.0.1:{ports[2]}", secrets.token_hex(16), folder / "sa.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        etcd = {"data-dir": folder / "etcd", "listen-client-urls": client, "advertise-client-urls": client}
        etcd |= {"listen-peer-urls": peer, "initial-advertise-peer-urls": peer, "initial-cluster": f"default={peer}"}
        api = {
            "etcd-servers": client,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": ports[2],
        }
        api |= {
            "endpoint-reconciler-type": "none",
            "cert-dir": folder / "certs",
            "token-auth-file": folder / "tokens.csv",
        }
        api |= {"service-cluster-ip-range": "10.0.0.0/24", "disable-admission-plugins": "ServiceAccount"}
        api |= {
            "service-account-issuer": server,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
        }
        for name, flags in (("etcd", etcd), ("kube-apiserver", api)):
            self.processes.start(name, [cluster_program(name), *(f"--{flag}={value}" for flag, value in flags.items())])
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": "certs/apiserver.crt"}}],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "lab"}}],
            "current-context": "c",
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        self._config = "--kubeconfig", folder / "kubeconfig"

    def prepare(self):
        """A namespace that enforces the `restricted` level, and the kinds of KEDA and the Prometheus operator."""
        until(lambda: self.kubectl("get", "--raw", "/readyz", check=False).stdout == "ok")
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lab", "labels": labels}})
        anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        for api, kind in ((api, kind) for api, kinds in KINDS.items() for kind in kinds):
            (group, version), plural = api.split("/"), f"{kind.lower()}s"
            spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
            spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": anything}]
            named = {"kind": "CustomResourceDefinition", "metadata": {"name": f"{plural}.{group}"}}
            self.apply({"apiVersion": "apiextensions.k8s.io/v1", **named, "spec": spec})

    def stop(self):
        for name in self.processes.names():
            self.processes.end(name, signal.SIGKILL)

    def kubectl(self, *arguments, **options):
        return run("kubectl", *self._config, f"--cache-dir={self.folder / 'cache'}", *arguments, **options)

    def apply(self, resource, *options):
        return self.kubectl("apply", "-f", "-", *options, text=json.dumps(resource))

    def get(self, kind):
        return {
            each["metadata"]["name"]: each
            for each in json.loads(self.kubectl("get", kind, "-o", "json").stdout)["items"]
        }

    def helm(self, *arguments):
        """Hooks are run as they appear. Returns what Helm said."""
        command = [cluster_program("helm"), *map(str, (*self._config, *arguments, "--timeout", "120s"))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as helm:
            while helm.poll() is None:
                for name, job in self.get("jobs").items():
                    if not job["status"]:
                        self._run_job(name, job)
            said = helm.stdout.read()
        assert not helm.returncode, said
        return said

    def _run_job(self, name, job):
        subprocess.run(**self.process_of(job), check=True, timeout=120)
        now = job["metadata"]["creationTimestamp"]
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        self.kubectl("patch", "job", name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))

    def process_of(self, workload):
        """The container's command and its whole environment. Mounts become folders, and Services loopback ports."""
        (container,) = workload["spec"]["template"]["spec"]["containers"]
        stored, environment = self.get("secrets"), {}
        for each in container["env"]:
            source = each.get("valueFrom", {}).get("secretKeyRef")
            environment[each["name"]] = (
                base64.b64decode(stored[source["name"]]["data"][source["key"]]).decode() if source else each["value"]
            )
        assert {"name": "scratch", "mountPath": "/tmp"} in container["volumeMounts"]
        environment["PHENOSTREAM_HOME"] = str(
            self.folder / container["name"] / Path(environment["PHENOSTREAM_HOME"]).relative_to("/tmp")
        )
        services, deployments = self.get("services"), self.get("deployments").values()
        for name in [name for name in environment if name.endswith("_ADDRESS") and "replicas" in workload["spec"]]:
            host, port = re.fullmatch(r"http://(.+):(\d+)", environment[name]).groups()
            service = services[host]["spec"]
            (target,) = (each["targetPort"] for each in service["ports"] if each["port"] == int(port))
            (pod,) = (
                each["spec"]["template"]
                for each in deployments
                if each["spec"]["template"]["metadata"]["labels"].items() >= service["selector"].items()
            )
            (port,) = (
                each["containerPort"] for each in pod["spec"]["containers"][0]["ports"] if each["name"] == target
            )
            environment[name] = f"http://127.0.0.1:{port}"
        program, *arguments = container["command"]
        return {"args": [Path(sys.executable).with_name(program), *arguments], "env": environment}
