"""Makes the node check's manifest, and opens its ConfigMap as a pod would."""

import yaml

from gpupolicy.nodecheck.kubernetes import settings
from tests.support.helpers import invoke


def manifest(folder, *options, policy="gpus: {ecc: enabled}", image="team/gpupolicy:1"):
    """Return the manifest for a policy's text."""
    (folder / "policy.yaml").write_text(policy)
    done = invoke("kubernetes", "manifest", "-p", "policy.yaml", "--container-image", image, *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


def find(text, kind, name="gpupolicy"):
    """Return one object of a manifest, or None."""
    for entry in yaml.load_all(text, yaml.CSafeLoader):
        if entry and (entry["kind"], entry["metadata"]["name"]) == (kind, name):
            return entry
    return None


def mounted(text, folder):
    """Write the ConfigMap's files into a folder. Return the settings and the audit that the pod would load."""
    folder.mkdir(exist_ok=True)
    for key, content in find(text, "ConfigMap")["data"].items():
        (folder / key).write_text(content, "utf-8")
    with settings.mounted(str(folder)) as loaded:
        return loaded
