---
kernel_iommu_arguments:
  x86_64:
    passthrough: [intel_iommu=on, iommu=pt]
    translated: [intel_iommu=on, iommu=nopt]
    "off": [intel_iommu=off, amd_iommu=off]
  aarch64:
    passthrough: [iommu.passthrough=1]
    translated: [iommu.passthrough=0]
kernel_wanted: >-
  {%- set words = kernel_iommu_arguments[gpupolicy_host.machine][kernel_iommu] | list if kernel_iommu else [] -%}
  {%- for size, count in kernel_hugepages | dictsort -%}
    {%- set _ = words.extend(['hugepagesz=' ~ size, 'hugepages=' ~ count]) -%}
  {%- endfor -%}
  {%- set _ = words.extend(['transparent_hugepage=' ~ kernel_transparent_hugepages] if kernel_transparent_hugepages else []) -%}
  {{ words + kernel_arguments | reject('in', words) | list }}
# Arguments that may be given many times, each adding to the others. The site's own stay.
kernel_additive: [pci, console, memmap, modprobe.blacklist, rd.driver.blacklist, module_blacklist]
kernel_own_names: >-
  {{ (kernel_wanted | map('regex_replace', '=.*') | reject('in', kernel_additive) | list
      + ['iommu', 'iommu.passthrough'] * (kernel_iommu != '')
      + kernel_forbidden_arguments | reject('search', '=') | list) | unique }}
# What is taken out of the site's arguments before ours are added, as shell patterns.
kernel_dropped: >-
  {{ (kernel_own_names + kernel_own_names | map('regex_replace', '$', '=*') | list
      + kernel_forbidden_arguments + kernel_wanted) | unique }}
kernel_dropped_regex: "({{ kernel_dropped | map('replace', '.', '[.]') | map('replace', '+', '[+]') | map('replace', '*', '.*') | join('|') }})$"
kernel_was_chosen: "{{ gpupolicy_host.drop_in_sets_default }}"
kernel_sysctl_lines: "{{ kernel_sysctl | dictsort | map('join', ' = ') | list }}"
kernel_apt_sets:
  - install: ["linux-image-{{ kernel_release }}"]
    optional: ["linux-modules-extra-{{ kernel_release }}"]
kernel_dnf_sets:
  - install: [kernel]
    optional: [kernel-core, kernel-modules, kernel-modules-core]
    version: "{{ kernel_release | regex_replace('[.]' ~ gpupolicy_host.machine ~ '$') | replace('.', '[.]') }}$"
    label: "{{ kernel_release }}"
kernel_request:
  repositories: []
  removable: []
  sets: >-
    {{ [] if not kernel_release else
       (kernel_apt_sets if gpupolicy_manager == 'apt' else kernel_dnf_sets) + (gpupolicy_headers if gpupolicy_host.out_of_tree else []) }}
kernel_frozen:
  apt: "{{ ['linux-image-', 'linux-headers-', 'linux-modules-', 'linux-generic'] + gpupolicy_vendor_table.frozen_packages }}"
  dnf: "{{ ['kernel*'] + gpupolicy_vendor_table.frozen_packages | map('regex_replace', '$', '*') | list }}"
kernel_present: "{{ gpupolicy_host.arguments | select('match', kernel_dropped_regex) | list }}"
kernel_intruders: "{{ kernel_forbidden_modules | map('replace', '-', '_') | select('in', gpupolicy_host.loaded) | list }}"
kernel_differences: >-
  {{ ['runs ' ~ gpupolicy_host.running ~ ' and not ' ~ kernel_release] * (kernel_release not in ['', gpupolicy_host.running])
     + ['has the arguments "' ~ kernel_present | join(' ') ~ '" and not "' ~ kernel_wanted | join(' ') ~ '"']
       * (kernel_present | sort != kernel_wanted | sort)
     + ['has loaded ' ~ kernel_intruders | join(', ')] * (kernel_intruders | length > 0) }}
