---
gpupolicy_seal_extra_paths: "{{ seal_extra_paths if 'seal_extra_paths' in __gpupolicy_set else [] }}"
gpupolicy_seal_remove_keys: []
gpupolicy_seal_keep_keys: []
