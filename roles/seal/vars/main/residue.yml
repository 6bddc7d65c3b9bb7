---
__seal_patterns:
  - /etc/ssh/ssh_host_*
  - /var/lib/dbus/machine-id
  - /var/lib/systemd/random-seed
  - /var/lib/systemd/credential.secret
  - /boot/loader/random-seed
  - /boot/efi/loader/random-seed
  - /efi/loader/random-seed
  - /var/lib/cloud/instance
  - /var/lib/cloud/instances
  - /var/lib/dhcp/*.leases
  - /var/lib/NetworkManager/*.lease
  - /var/lib/NetworkManager/secret_key
  - /var/cache/apt/archives/*.deb
  - /var/cache/dnf/*/packages
  - /root/.*_history
  - /root/.histfile
  - /home/*/.*_history
  - /home/*/.histfile

__seal_make_ssl_cert: /usr/sbin/make-ssl-cert
__seal_random_seed_runs: /run/systemd/units/invocation:systemd-random-seed.service # systemd's link for an active unit
