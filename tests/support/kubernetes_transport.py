"""What the tests of `--transport kubernetes` share: a user with exactly the rights that the manual gives."""

import json

import yaml

from tests.support.helpers import ROOT, require

NAMESPACE = "audit"
USER = "auditor"


def documented_rights():
    """Return the manual's namespace and roles, and their bindings to `USER`."""
    objects = list(yaml.safe_load_all((ROOT / "kubernetes/transport-rights.yaml").read_text()))
    for role in [each for each in objects if each["kind"].endswith("Role")]:
        binding = {
            "apiVersion": role["apiVersion"],
            "kind": role["kind"] + "Binding",
            "metadata": role["metadata"],
            "roleRef": {"kind": role["kind"], "name": role["metadata"]["name"]},
            "subjects": [{"kind": "User", "name": USER}],
        }
        objects.append(binding)
    return objects


def write_kubeconfig(admins, path):
    """Write a copy of the admin's kubeconfig that acts as `USER`, in `NAMESPACE`."""
    config = yaml.safe_load(admins.read_text())
    config["users"][0]["user"]["as"] = USER
    config["contexts"][0]["context"]["namespace"] = NAMESPACE
    path.write_text(json.dumps(config))
    return path


def kubectl_that(folder, pattern, action):
    """Write a kubectl that runs a shell command before each call whose words match. Return its folder."""
    script = f'#!/bin/sh\ncase "$*" in {pattern}) {action};; esac\nexec {require("kubectl")} "$@"\n'
    (folder / "kubectl").write_text(script)
    (folder / "kubectl").chmod(0o755)
    return folder


def errors_by_host(report_text):
    return {host["host"]: host["error"] for host in json.loads(report_text)["hosts"]}
