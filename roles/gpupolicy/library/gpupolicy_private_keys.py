#!/usr/bin/python
"""The module gpupolicy_private_keys."""

from typing import List

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.gpupolicy_node import private_keys, results
from ..module_utils.gpupolicy_node.kernel import secure_boot

DOCUMENTATION = """
module: gpupolicy_private_keys
short_description: Remove the private keys that an image does not need, and say why each other key stays
description:
  - It warns once for each key that it finds. It returns paths, and nothing of a key's content.
author: The gpupolicy project
options:
  kinds: {description: The kinds of key in gpupolicy's credential table., type: list, elements: dict, required: true}
  formats: {description: The regular expression of each format that a kind names., type: dict, required: true}
  remove: {description: Kinds or patterns of paths to remove too., type: list, elements: str, default: []}
  keep: {description: Kinds or patterns of paths to keep in any case., type: list, elements: str, default: []}
  module_key_trusted: {description: The nodes have enrolled DKMS's certificate., type: bool, default: false}
"""
EXAMPLES = """
- name: Remove a test key
  gpupolicy.node.gpupolicy_private_keys:
    kinds:
      - {name: test, title: a test key, paths: [/opt/*.key], seal: {action: remove, note: Nothing uses it.}}
    formats: {}
"""
RETURN = """
removed: {description: The paths of the keys that were removed., type: list, returned: always}
kept: {description: The paths of the keys that stay., type: list, returned: always}
notes: {description: The text of each warning., type: list, returned: always}
"""


def main() -> None:
    """Remove or keep each key."""
    options = {
        "kinds": {"type": "list", "elements": "dict", "required": True},
        "formats": {"type": "dict", "required": True},
        "remove": {"type": "list", "elements": "str", "default": []},
        "keep": {"type": "list", "elements": "str", "default": []},
        "module_key_trusted": {"type": "bool", "default": False},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    params = module.params
    is_enrolled = params["module_key_trusted"] or secure_boot.dkms_certificate_is_enrolled()
    choices = private_keys.Choices(params["remove"], params["keep"], is_enrolled)
    removed: List[str] = []
    kept: List[str] = []
    notes: List[str] = []
    with results.failing_as(module):
        private_keys.check_choices(choices, params["kinds"])
        for key in private_keys.find(params["kinds"], params["formats"]):
            must_go, note = private_keys.decide(key, choices)
            description = f"{key.paths[0]}, {key.kind['title']}. {note}"
            if not must_go:
                kept.append(key.paths[0])
                notes.append(f"Sealing keeps {description}")
                continue
            if not module.check_mode:
                private_keys.remove(key)
            removed.append(key.paths[0])
            notes.append(f"Sealing removes {description}")
    for note in notes:
        module.warn(note)
    module.exit_json(changed=bool(removed), removed=removed, kept=kept, notes=notes, diff=results.diffs({}, removed))


if __name__ == "__main__":
    main()
