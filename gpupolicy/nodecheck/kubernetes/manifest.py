"""Fills in manifest.yaml.j2, which has every object that the node check needs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import yaml

from gpupolicy import __version__
from gpupolicy.model.errors import InputError
from gpupolicy.nodecheck.kubernetes import names
from gpupolicy.nodecheck.kubernetes.settings import Settings

CONFIG_LIMIT = 1 << 20  # Kubernetes' own limit for a ConfigMap
_CLIENT_SIDE_APPLY_LIMIT = 250 << 10  # `kubectl apply` copies an object into an annotation of at most 256 KiB
# What the right to patch a node would also allow, and the admission policy forbids.
_GUARDED_FIELDS = {
    "metadata": ("labels", "annotations", "finalizers", "ownerReferences"),
    "spec": ("unschedulable", "providerID", "podCIDRs"),
    "status": (
        "allocatable",
        "capacity",
        "addresses",
        "daemonEndpoints",
        "nodeInfo",
        "volumesAttached",
        "volumesInUse",
    ),
}


def render(
    settings: Settings, config: Mapping[str, str], image: str, namespace: str, pull_secrets: Sequence[str]
) -> str:
    """Return the manifest. `config` is what `settings.pack` returns. All names must have been checked."""
    size = sum(len(key) + len(text.encode()) for key, text in config.items())
    if size > CONFIG_LIMIT:
        raise InputError(
            f"the policies, waivers and tables have {size >> 10} KiB together, "
            f"and a ConfigMap holds at most {CONFIG_LIMIT >> 20} MiB"
        )
    guarded_fields = []
    for section, fields in _GUARDED_FIELDS.items():
        guarded_fields += [(section, field) for field in fields]
    source = Path(__file__).with_name("manifest.yaml.j2").read_text("utf-8")
    template = jinja2.Template(source, trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    text: str = template.render(
        version=__version__,
        names=names,
        settings=settings,
        namespace=namespace,
        image=image,
        pull_secrets=pull_secrets,
        guarded_fields=guarded_fields,
        config_yaml=_as_yaml(config),
    )
    return text


def needs_server_side_apply(config: Mapping[str, str]) -> bool:
    """Say whether the ConfigMap is too large for a plain `kubectl apply`."""
    as_go_writes_it = jinja2.utils.htmlsafe_json_dumps(config)
    return len(as_go_writes_it) > _CLIENT_SIDE_APPLY_LIMIT


def _as_yaml(config: Mapping[str, str]) -> str:
    """Return the files as a YAML mapping. A file is shown line by line, unless it has characters that need escapes."""
    pairs = []
    for key, text in config.items():
        style = '"'
        ends_in_one_line_break = re.search(r"[^\n]\n\Z", text)
        if ends_in_one_line_break and text.replace("\n", "").isprintable():
            style = "|"
        pairs.append((_text_node(key, '"'), _text_node(text, style)))
    mapping = yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=False)
    return str(yaml.serialize(mapping, allow_unicode=True)).removesuffix("\n")


def _text_node(text: str, style: str) -> yaml.ScalarNode:
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style=style)
