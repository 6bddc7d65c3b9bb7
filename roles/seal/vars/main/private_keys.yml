---
# Made by `make generate`, from credentials.yaml in gpupolicy/knowledge.
__seal_key_formats:
  private-key: |
    (?sx)-BEGIN[ ][A-Z0-9 ]*PRIVATE[ ]KEY(?:[ ]BLOCK)?-                  # PEM, OpenSSH and OpenPGP
    | \A\x30(?:[\x00-\x80]|\x81.|\x82..)(?:                         # DER: a sequence, and then
      \x02\x01[\x00\x01]\x30(?:[\x00-\x7f]|\x81.|\x82..)\x06        # PKCS 8: a version and an algorithm
      | \x02\x01[\x00\x01]\x02(?:[\x40-\x7f]|\x81|\x82)             # RSA or DSA: a version and a long number
      | \x02\x01\x01\x04                                            # an elliptic curve: a version and the key
      | \x30(?:[\x00-\x7f]|\x81.)\x06.\x2a\x86\x48\x86\xf7\x0d\x01[\x05\x0c]  # PKCS 8 with a password
      | \x02\x01\x03.*\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01[\x01\x02]      # PKCS 12 with a bag for a key
    )
  keytab: |
    (?sx)\A\x05[\x01\x02].                                               # a version, and at least one entry
__seal_key_kinds:
  - name: dkms-key
    title: the private key with which DKMS signs modules
    paths:
      - /var/lib/dkms/mok.key
      - /var/lib/shim-signed/mok/MOK.priv
    format: private-key
    seal:
      action: remove
      note: The image's modules keep their signatures. DKMS makes a new key and certificate at its next
        build, and under Secure Boot each node must then enrol that certificate.
  - name: akmods-key
    title: the private key with which akmods signs modules
    paths:
      - /etc/pki/akmods/private/*
    format: private-key
    seal:
      action: keep
      note: akmods makes no new key while /etc/pki/akmods/certs/public_key.der exists, and would build
        unsigned modules.
  - name: nvidia-installer-key
    title: the private key with which NVIDIA's installer signed its modules
    paths:
      - /usr/share/nvidia/nvidia-modsign-key-*.key
    format: private-key
    seal:
      action: remove
      note: The image's modules keep their signatures. A later run of the installer needs a new key.
  - name: kernel-build-key
    title: the private key that a kernel's build made to sign modules
    paths:
      - /usr/src/*/certs/signing_key.pem
      - /usr/src/*/*/certs/signing_key.pem
      - /usr/local/src/*/certs/signing_key.pem
      - /lib/modules/*/build/certs/signing_key.pem
      - ~/*/certs/signing_key.pem
      - ~/*/linux*/certs/signing_key.pem
      - ~/rpmbuild/BUILD/*/*/certs/signing_key.pem
      - ~/rpmbuild/BUILD/*/*/*/certs/signing_key.pem
    format: private-key
    seal:
      action: keep
      note: The kernel has this key's certificate built in, so no new key can take its place.
  - name: secure-boot-key
    title: a private key that signs boot files
    paths:
      - /var/lib/sbctl/keys/*/*.key
      - /usr/share/secureboot/keys/*/*.key
      - /etc/kernel/*.pem
      - /etc/kernel/*.key
      - /etc/systemd/tpm2-pcr-*.pem
      - /etc/efi-keys/*.key
      - ~/mkosi.key
      - ~/*/mkosi.key
    format: private-key
    seal:
      action: keep
      note: Without it, a node cannot sign a new kernel, and would not boot that kernel under Secure Boot.
  - name: module-signing-key
    title: a private key that signs modules
    paths:
      - ~/MOK.*
      - ~/mok.*
      - ~/*/MOK.priv
      - ~/*/MOK.key
      - ~/*/mok.priv
      - ~/*/mok.key
      - /var/lib/shim-signed/mok/*
      - /etc/dkms/*
      - /var/lib/dkms/*.key
      - /var/lib/dkms/*.priv
    named_in:
      files:
        - /etc/dkms/framework.conf
        - /etc/dkms/framework.conf.d/*.conf
      setting: ^[ \t]*(?:export[ \t]+)?mok_signing_key=(?!["']?pkcs11:)("[^"\n]+"|'[^'\n]+'|[^\s"';]+)
    format: private-key
    seal:
      action: keep
      note: The site put it there. Without it, Secure Boot would reject each module that a node builds
        later.
  - name: snakeoil-key
    title: the TLS key that the package ssl-cert made, which every node from it would share
    paths:
      - /etc/ssl/private/ssl-cert-snakeoil.key
    format: private-key
    seal:
      action: remove
      note: The first boot makes a new key and certificate.
      needs: /usr/sbin/make-ssl-cert
  - name: package-tls-key
    title: a TLS key that a package made, which every node from it would share
    paths:
      - /etc/pki/tls/private/localhost.key
      - /etc/pki/tls/private/postfix.key
      - /etc/pki/tls/private/sendmail.key
      - /etc/pki/dovecot/private/dovecot.pem
      - /etc/cockpit/ws-certs.d/0-self-signed.*
    format: private-key
    seal:
      action: keep
      note: A service may need it, and the role cannot make a new one.
  - name: tls-key
    title: the private key of a TLS certificate
    paths:
      - /etc/ssl/private/*
      - /etc/ssl/private/*/*
      - /etc/ssl/*.key
      - /etc/ssl/certs/*.key
      - /etc/pki/tls/private/*
      - /etc/pki/tls/certs/*.key
      - /etc/pki/CA/private/*
      - /etc/letsencrypt/archive/*/privkey*.pem
      - /etc/nginx/ssl/*
      - /etc/kubernetes/pki/*.key
      - /etc/kubernetes/pki/etcd/*.key
      - /etc/docker/*.pem
      - /etc/docker/certs.d/*/*.key
      - ~/.docker/*.pem
      - /etc/cockpit/ws-certs.d/*
      - /etc/slurm/*.pem
    format: private-key
    seal:
      action: keep
      note: A service may need it, and the role cannot make a new one.
  - name: agent-key
    title: the key with which the builder registered for a subscription, Puppet, Salt or Chef
    paths:
      - /etc/pki/consumer/key.pem
      - /etc/pki/entitlement/*-key.pem
      - /etc/puppetlabs/puppet/ssl/private_keys/*
      - /var/lib/puppet/ssl/private_keys/*
      - /etc/salt/pki/*/*.pem
      - /etc/chef/*.pem
    format: private-key
    seal:
      action: keep
      note: Removing the file would leave the builder registered.
  - name: dropbear-host-key
    title: a host key of Dropbear, which every node from it would share
    paths:
      - /etc/dropbear/dropbear_*_host_key
      - /etc/dropbear/initramfs/dropbear_*_host_key
      - /etc/dropbear-initramfs/dropbear_*_host_key
    seal:
      action: keep
      note: A service may need it, and the role cannot make a new one.
  - name: munge-key
    title: a MUNGE key, which lets its holder act as any user of a cluster that uses it
    paths:
      - /etc/munge/munge.key
    seal:
      action: keep
      note: All nodes of a cluster need the same key, so a new one would lock the node out.
  - name: slurm-key
    title: a Slurm key, which lets its holder act as any user of the cluster
    paths:
      - /etc/slurm/slurm.key
      - /etc/slurm/slurm.jwks
      - /etc/slurm/jwt_hs256.key
      - /var/spool/slurm*/jwt_hs256.key
      - /var/spool/slurm*/*/jwt_hs256.key
      - /var/lib/slurm*/*/jwt_hs256.key
    named_in:
      files:
        - /etc/slurm/slurm.conf
        - /etc/slurm/slurmdbd.conf
      setting: (?i)^[ \t]*AuthAltParameters[ \t]*=[^#\n]*?\bjwt_key=([^\s,"#]+)
    seal:
      action: keep
      note: All nodes of a cluster need the same key, so a new one would lock the node out.
  - name: kerberos-keytab
    title: a Kerberos keytab
    paths:
      - /etc/*.keytab
      - /etc/security/keytabs/*
      - /var/lib/sss/keytabs/*
      - ~/*.keytab
    format: keytab
    seal:
      action: keep
      note: A service may need it, and the role cannot make a new one.
  - name: wireguard-key
    title: a WireGuard private key
    paths:
      - /etc/wireguard/*.conf
      - /etc/wireguard/*priv*
      - /etc/wireguard/wg0.key
      - /etc/systemd/network/*.netdev
      - /etc/NetworkManager/system-connections/*
    holds: (?i)^[ \t]*(?:private-?key[ \t]*=[ \t]*)?[a-z0-9+/]{43}=[ \t]*(?:#.*)?$
    seal:
      action: keep
      note: The tunnel's peers know only this key, and its file may hold other settings.
  - name: gnupg-key
    title: a GnuPG private key
    paths:
      - ~/.gnupg/private-keys-v1.d/*.key
    holds: \((?:\d+:)?(?:protected-)?private-key
    seal:
      action: keep
      note: The role cannot tell what it is for, and it may be the only copy.
  - name: gnupg-keyring
    title: a GnuPG keyring of private keys
    paths:
      - ~/.gnupg/secring.gpg
    seal:
      action: keep
      note: The role cannot tell what it is for, and it may be the only copy.
  - name: stray-key
    title: a private key
    paths:
      - ~/*.key
      - ~/*.pem
      - ~/*.priv
      - ~/*.der
      - ~/*.p12
      - ~/*.pfx
      - ~/*.asc
      - ~/id_*
      - ~/*/*.priv
      - /*.key
      - /*.pem
      - /*.priv
      - /tmp/*.key
      - /tmp/*.pem
      - /tmp/*.priv
      - /tmp/*.der
      - /tmp/*.p12
      - /tmp/*.pfx
      - /tmp/id_*
      - /tmp/*/*.priv
      - /var/tmp/*.key
      - /var/tmp/*.pem
      - /var/tmp/*.priv
      - /var/tmp/*.der
      - /var/tmp/*.p12
      - /var/tmp/*.pfx
      - /var/tmp/id_*
    format: private-key
    seal:
      action: keep
      note: The role cannot tell what it is for, and it may be the only copy.
