# What an image must not hold. The severities are model-labelled.
#
# paths      patterns; ~ is each home: /root, /home/*, /etc/skel and those in the image's /etc/passwd
# holds      a regular expression that tells a secret from mere settings. Without it, any content counts
# format     in place of `holds`, the name of an entry of `formats`
# moved_by   variables in the shells' profiles that move the files, each with what follows its value
# named_in   files of settings, and a regular expression whose group is the path of a further file
# catch_all  yes: leave out a file that an earlier kind has found
# status     fail (the default) or warn. A key warns if installing a package makes it, and it signs no code
# since      the revision of snapshots that first looked for a shipped kind. Older snapshots skip it
# seal       what the seal role does with a shipped kind of key:
#              action   remove or keep
#              note     what follows from removing the key, or why the role keeps it
#              needs    the program that makes a new key at the first boot. Without that program, the key is kept
as_of: 2026-12-25
sources:
  - huggingface_hub 2.8.0, ray 2.61.0, ngcsdk 4.37.0, kaggle 2.2.5, wandb 0.32.0, botocore 1.45.8, google-auth 2.63.7
  - azure-cli-core 2.91.0, kubernetes 37.0.3, twine 7.0.0, pip 26.3.1, cloud-init 22.4.2, docker/cli, NVIDIA/enroot
  - containers-auth.json(5), git-credential-store(1), npmrc(5), apt_auth.conf(5), ssh-keygen(1), machine-id(5)
  - systemd/systemd, docs/BUILDING_IMAGES.md
  - dell/dkms, dkms.in; NVIDIA/nvidia-installer, install-from-cwd.c; mkosi(1) of mkosi 26
  - Debian 12's ssl-cert, munge and dropbear-initramfs; Slurm's pages on authentication and on JSON Web Tokens

# Regular expressions for a file's bytes. Comments and white space in them are ignored, and . matches any byte.
formats:
  private-key: |
    -BEGIN[ ][A-Z0-9 ]*PRIVATE[ ]KEY(?:[ ]BLOCK)?-                  # PEM, OpenSSH and OpenPGP
    | \A\x30(?:[\x00-\x80]|\x81.|\x82..)(?:                         # DER: a sequence, and then
      \x02\x01[\x00\x01]\x30(?:[\x00-\x7f]|\x81.|\x82..)\x06        # PKCS 8: a version and an algorithm
      | \x02\x01[\x00\x01]\x02(?:[\x40-\x7f]|\x81|\x82)             # RSA or DSA: a version and a long number
      | \x02\x01\x01\x04                                            # an elliptic curve: a version and the key
      | \x30(?:[\x00-\x7f]|\x81.)\x06.\x2a\x86\x48\x86\xf7\x0d\x01[\x05\x0c]  # PKCS 8 with a password
      | \x02\x01\x03.*\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01[\x01\x02]      # PKCS 12 with a bag for a key
    )
  keytab: |
    \A\x05[\x01\x02].                                               # a version, and at least one entry

kinds:
  - name: ssh-key
    title: a private SSH key
    severity: critical
    paths: [~/.ssh/*, ~/.ssh/*/*]
    holds: &key '-BEGIN [A-Z ]*PRIVATE KEY-|- BEGIN SSH2 ENCRYPTED PRIVATE KEY -'
  - name: huggingface
    title: a Hugging Face token
    severity: critical
    paths: [~/.cache/huggingface/token, ~/.cache/huggingface/stored_tokens]
    moved_by: {HF_HOME: [/token, /stored_tokens], HF_TOKEN_PATH: [""], XDG_CACHE_HOME: [/huggingface/token]}
  - {name: ray, title: a Ray token, severity: high, paths: [~/.ray/auth_token]}
  - name: jupyter-cookie
    title: Jupyter's cookie secret
    severity: high
    paths: [~/.local/share/jupyter/runtime/jupyter_cookie_secret, ~/.local/share/jupyter/runtime/notebook_cookie_secret]
  - name: jupyter-runtime
    title: the token of a Jupyter server that ran in the build
    severity: medium
    paths: [~/.local/share/jupyter/runtime/*server-*.json]
    holds: '"token"\s*:\s*"[^"]'
  - name: ngc
    title: an NGC API key
    severity: critical
    paths: [~/.ngc/config, ~/.ngc/meta_data]
    holds: '(?:apikey|session_key)"?[ \t]*[=:][ \t]*"?(?!no-apikey|null)[^\s",]'
  - name: kaggle
    title: a Kaggle key
    severity: high
    paths: [~/.kaggle/kaggle.json, ~/.kaggle/credentials.json, ~/.config/kaggle/kaggle.json]
    holds: '"(?:key|\w*token)"\s*:\s*"[^"]'
  - {name: kaggle-token, title: a Kaggle token, severity: high, paths: [~/.kaggle/access_token*]}
  - name: registry
    title: a container registry's login
    severity: critical
    paths: [~/.docker/config.json, ~/.dockercfg, ~/.config/containers/auth.json]
    holds: '"(?:auth|identitytoken|registrytoken|password)"\s*:\s*"[^"]'
  - name: netrc
    title: a password
    severity: critical
    paths: [~/.netrc, /etc/apt/auth.conf, /etc/apt/auth.conf.d/*.conf]
    holds: '^(?:[^#\n]*[ \t])?password\s+\S'
  - name: enroot
    title: a registry's password for enroot
    severity: critical
    paths: [~/.config/enroot/.credentials]
    holds: '^(?:[^#\n]*[ \t])?password\s+[^\s$<]'
  - name: git
    title: a Git login
    severity: critical
    paths: [~/.git-credentials, ~/.config/git/credentials]
    holds: '://[^\s/@]+@'
  - name: package-index
    title: a package index's login
    severity: high
    paths: [~/.pypirc, ~/.npmrc, ~/.config/pip/pip.conf, ~/.pip/pip.conf, /etc/pip.conf, /etc/xdg/pip/pip.conf]
    holds: '^[ \t]*(?![#;\s]).*?(?:(?:password|_auth|_authToken)[ \t]*[=:][ \t]*["'']?[^\s$"'']|://(?:[^\s/@:$]*:[^\s/@$]+|[^\s/@:$]{20,})@)'
  - name: aws
    title: an AWS key
    severity: critical
    paths: [~/.aws/credentials, ~/.aws/config, ~/.aws/sso/cache/*, ~/.aws/login/cache/*, ~/.boto, /etc/boto.cfg]
    holds: '(?i)^[ \t]*aws_(?:secret_access_key|\w+_token)[ \t]*[=:][ \t]*\S|"(?:accessToken|refreshToken|clientSecret)"'
  - name: gcloud
    title: a Google Cloud login
    severity: critical
    paths: [~/.config/gcloud/*.json, ~/.config/gcloud/credentials.db, ~/.config/gcloud/legacy_credentials/*/adc.json]
    holds: '"(?:refresh_token|private_key|client_secret)"\s*:\s*"[^"]'
  - name: azure
    title: an Azure login
    severity: critical
    paths: [~/.azure/msal_token_cache.json, ~/.azure/service_principal_entries.json]
    holds: '"(?:client_)?secret"\s*:\s*"[^"]'
  - name: kubernetes
    title: a Kubernetes login
    severity: critical
    paths: [~/.kube/config, /etc/kubernetes/*.conf]
    holds: '(?:^[ \t-]*|[{,]\s*)"?(?:client-key-data|client-secret|(?:\w+-)?token|password)"?[ \t]*:[ \t]*["'']?[^\s"'']'
  - {name: kubelet-key, title: a kubelet's private key, severity: critical, paths: [/var/lib/kubelet/pki/*], holds: *key}
  - name: variable
    title: a token in a variable
    severity: critical
    paths: [/etc/environment, /etc/profile, /etc/profile.d/*.sh, ~/.bashrc, ~/.profile, ~/.bash_profile, ~/.zshrc,
      /etc/bash.bashrc, /etc/bashrc, /etc/default/*, /etc/sysconfig/*, /etc/systemd/system/*.service, /etc/systemd/system/*.d/*.conf]
    holds: '^[ \t]*(?:export[ \t]+|Environment=(?:.*[ "''])?)?(?:HF_TOKEN|HUGGING_FACE_HUB_TOKEN|AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN|WANDB_API_KEY|NGC(?:_CLI)?_API_KEY|KAGGLE_KEY|JUPYTER_TOKEN|RAY_AUTH_TOKEN)=["'']?[^\s"''$`]'

  - name: host-key
    title: an SSH host key, which every node from it would share
    severity: high
    paths: [/etc/ssh/ssh_host_*key]
    fix: Remove it as the last step of the build, and have the first boot make new keys.
  - name: machine-id
    title: a machine id, which every node from it would share
    severity: medium
    paths: [/etc/machine-id, /var/lib/dbus/machine-id]
    holds: '^(?!0{32})[0-9a-fA-F]{32}'
    fix: Empty /etc/machine-id as the last step of the build, and make /var/lib/dbus/machine-id a link to it.
  - name: random-seed
    title: a random seed or a credential secret, which every node from it would share
    severity: medium
    paths: [/var/lib/systemd/random-seed, /var/lib/systemd/credential.secret, /boot/loader/random-seed,
      /boot/efi/loader/random-seed, /efi/loader/random-seed]
    fix: Remove it as the last step of the build.
  - name: history
    title: a history of commands
    severity: medium
    paths: [~/.bash_history, ~/.zsh_history, ~/.histfile, ~/.python_history]
    fix: Remove it as the last step of the build, and rotate any secret that was typed.
  - name: user-data
    title: the builder's cloud-init user data
    severity: high
    paths: [/var/lib/cloud/instances/*/user-data.txt]
    fix: Run `cloud-init clean` as the last step of the build, and rotate any secret that it holds.

  # Keys that sign modules and boot files
  - name: dkms-key
    title: the private key with which DKMS signs modules
    severity: high
    since: 3
    paths: [/var/lib/dkms/mok.key, /var/lib/shim-signed/mok/MOK.priv]
    format: private-key
    fix: &fix_signing_key Remove it as the last step of the build, and keep its certificate. Signed modules stay valid.
      Whoever has the key can sign code for every node that trusts the certificate.
    seal:
      action: remove
      note: The image's modules keep their signatures. DKMS makes a new key and certificate at its next build, and
        under Secure Boot each node must then enrol that certificate.
  - name: akmods-key
    title: the private key with which akmods signs modules
    severity: high
    since: 3
    paths: [/etc/pki/akmods/private/*]
    format: private-key
    catch_all: yes
    fix: *fix_signing_key
    seal:
      action: keep
      note: akmods makes no new key while /etc/pki/akmods/certs/public_key.der exists, and would build unsigned modules.
  - name: nvidia-installer-key
    title: the private key with which NVIDIA's installer signed its modules
    severity: high
    since: 3
    paths: [/usr/share/nvidia/nvidia-modsign-key-*.key]
    format: private-key
    fix: *fix_signing_key
    seal:
      action: remove
      note: The image's modules keep their signatures. A later run of the installer needs a new key.
  - name: kernel-build-key
    title: the private key that a kernel's build made to sign modules
    severity: critical
    since: 3
    paths: [/usr/src/*/certs/signing_key.pem, /usr/src/*/*/certs/signing_key.pem, /usr/local/src/*/certs/signing_key.pem,
      /lib/modules/*/build/certs/signing_key.pem, ~/*/certs/signing_key.pem, ~/*/linux*/certs/signing_key.pem,
      ~/rpmbuild/BUILD/*/*/certs/signing_key.pem, ~/rpmbuild/BUILD/*/*/*/certs/signing_key.pem]
    format: private-key
    fix: Remove it as the last step of the build. That kernel loads any module that is signed with it.
    seal:
      action: keep
      note: The kernel has this key's certificate built in, so no new key can take its place.
  - name: secure-boot-key
    title: a private key that signs boot files
    severity: critical
    since: 3
    paths: [/var/lib/sbctl/keys/*/*.key, /usr/share/secureboot/keys/*/*.key, /etc/kernel/*.pem, /etc/kernel/*.key,
      /etc/systemd/tpm2-pcr-*.pem, /etc/efi-keys/*.key, ~/mkosi.key, ~/*/mkosi.key]
    format: private-key
    fix: Sign the boot files in the build, and keep the key out of the image.
    seal:
      action: keep
      note: Without it, a node cannot sign a new kernel, and would not boot that kernel under Secure Boot.
  - name: module-signing-key
    title: a private key that signs modules
    severity: critical
    since: 3
    paths: [~/MOK.*, ~/mok.*, ~/*/MOK.priv, ~/*/MOK.key, ~/*/mok.priv, ~/*/mok.key, /var/lib/shim-signed/mok/*,
      /etc/dkms/*, /var/lib/dkms/*.key, /var/lib/dkms/*.priv]
    named_in:
      files: [/etc/dkms/framework.conf, /etc/dkms/framework.conf.d/*.conf]
      setting: '^[ \t]*(?:export[ \t]+)?mok_signing_key=(?!["'']?pkcs11:)("[^"\n]+"|''[^''\n]+''|[^\s"'';]+)'
    format: private-key
    catch_all: yes
    fix: *fix_signing_key
    seal:
      action: keep
      note: The site put it there. Without it, Secure Boot would reject each module that a node builds later.

  # Keys of services
  - name: snakeoil-key
    title: the TLS key that the package ssl-cert made, which every node from it would share
    severity: low
    status: warn
    since: 3
    paths: [/etc/ssl/private/ssl-cert-snakeoil.key]
    format: private-key
    fix: Remove it, and have the first boot run `make-ssl-cert generate-default-snakeoil`.
    seal:
      action: remove
      note: The first boot makes a new key and certificate.
      needs: /usr/sbin/make-ssl-cert
  - name: package-tls-key
    title: a TLS key that a package made, which every node from it would share
    severity: low
    status: warn
    since: 3
    paths: [/etc/pki/tls/private/localhost.key, /etc/pki/tls/private/postfix.key, /etc/pki/tls/private/sendmail.key,
      /etc/pki/dovecot/private/dovecot.pem, /etc/cockpit/ws-certs.d/0-self-signed.*]
    format: private-key
    fix: &fix_node_key Remove it, and give each node its own key when it is provisioned.
    seal: &keep_service_key
      action: keep
      note: A service may need it, and the role cannot make a new one.
  - name: tls-key
    title: the private key of a TLS certificate
    severity: high
    since: 3
    paths: [/etc/ssl/private/*, /etc/ssl/private/*/*, /etc/ssl/*.key, /etc/ssl/certs/*.key, /etc/pki/tls/private/*,
      /etc/pki/tls/certs/*.key, /etc/pki/CA/private/*, /etc/letsencrypt/archive/*/privkey*.pem, /etc/nginx/ssl/*,
      /etc/kubernetes/pki/*.key, /etc/kubernetes/pki/etcd/*.key, /etc/docker/*.pem, /etc/docker/certs.d/*/*.key,
      ~/.docker/*.pem, /etc/cockpit/ws-certs.d/*, /etc/slurm/*.pem]
    format: private-key
    catch_all: yes
    fix: Remove it and revoke its certificate. Give each node its own key when it is provisioned.
    seal: *keep_service_key
  - name: agent-key
    title: the key with which the builder registered for a subscription, Puppet, Salt or Chef
    severity: high
    since: 3
    paths: [/etc/pki/consumer/key.pem, /etc/pki/entitlement/*-key.pem, /etc/puppetlabs/puppet/ssl/private_keys/*,
      /var/lib/puppet/ssl/private_keys/*, /etc/salt/pki/*/*.pem, /etc/chef/*.pem]
    format: private-key
    fix: Unregister the builder as the last step of the build, and register each node by itself.
    seal:
      action: keep
      note: Removing the file would leave the builder registered.
  - name: dropbear-host-key
    title: a host key of Dropbear, which every node from it would share
    severity: high
    since: 3
    paths: [/etc/dropbear/dropbear_*_host_key, /etc/dropbear/initramfs/dropbear_*_host_key,
      /etc/dropbear-initramfs/dropbear_*_host_key]
    fix: *fix_node_key
    seal: *keep_service_key
  - name: munge-key
    title: a MUNGE key, which lets its holder act as any user of a cluster that uses it
    severity: high
    status: warn
    since: 3
    paths: [/etc/munge/munge.key]
    fix: &fix_cluster_key Give the nodes the cluster's key when they are provisioned. If the image must carry it, limit
      who can read the image, and add a waiver.
    seal: &keep_cluster_key
      action: keep
      note: All nodes of a cluster need the same key, so a new one would lock the node out.
  - name: slurm-key
    title: a Slurm key, which lets its holder act as any user of the cluster
    severity: critical
    since: 3
    paths: [/etc/slurm/slurm.key, /etc/slurm/slurm.jwks, /etc/slurm/jwt_hs256.key, /var/spool/slurm*/jwt_hs256.key,
      /var/spool/slurm*/*/jwt_hs256.key, /var/lib/slurm*/*/jwt_hs256.key]
    named_in:
      files: [/etc/slurm/slurm.conf, /etc/slurm/slurmdbd.conf]
      setting: '(?i)^[ \t]*AuthAltParameters[ \t]*=[^#\n]*?\bjwt_key=([^\s,"#]+)'
    fix: *fix_cluster_key
    seal: *keep_cluster_key
  - name: kerberos-keytab
    title: a Kerberos keytab
    severity: critical
    since: 3
    paths: [/etc/*.keytab, /etc/security/keytabs/*, /var/lib/sss/keytabs/*, ~/*.keytab]
    format: keytab
    fix: Remove it and change the principal's keys. Join each node to the realm by itself.
    seal: *keep_service_key
  - name: wireguard-key
    title: a WireGuard private key
    severity: high
    since: 3
    paths: [/etc/wireguard/*.conf, /etc/wireguard/*priv*, /etc/wireguard/wg0.key, /etc/systemd/network/*.netdev,
      /etc/NetworkManager/system-connections/*]
    holds: '(?i)^[ \t]*(?:private-?key[ \t]*=[ \t]*)?[a-z0-9+/]{43}=[ \t]*(?:#.*)?$'
    fix: *fix_node_key
    seal:
      action: keep
      note: The tunnel's peers know only this key, and its file may hold other settings.

  # Keys of people
  - name: gnupg-key
    title: a GnuPG private key
    severity: critical
    since: 3
    paths: [~/.gnupg/private-keys-v1.d/*.key]
    holds: '\((?:\d+:)?(?:protected-)?private-key'  # the stub for a smart card has shadowed-private-key
    fix: &fix_own_key Remove it from the image, and replace the key.
    seal: &keep_own_key
      action: keep
      note: The role cannot tell what it is for, and it may be the only copy.
  - name: gnupg-keyring
    title: a GnuPG keyring of private keys
    severity: critical
    since: 3
    paths: [~/.gnupg/secring.gpg]
    fix: *fix_own_key
    seal: *keep_own_key
  - name: stray-key
    title: a private key
    severity: high
    since: 3
    paths: [~/*.key, ~/*.pem, ~/*.priv, ~/*.der, ~/*.p12, ~/*.pfx, ~/*.asc, ~/id_*, ~/*/*.priv, /*.key, /*.pem, /*.priv,
      /tmp/*.key, /tmp/*.pem, /tmp/*.priv, /tmp/*.der, /tmp/*.p12, /tmp/*.pfx, /tmp/id_*, /tmp/*/*.priv,
      /var/tmp/*.key, /var/tmp/*.pem, /var/tmp/*.priv, /var/tmp/*.der, /var/tmp/*.p12, /var/tmp/*.pfx, /var/tmp/id_*]
    format: private-key
    catch_all: yes
    fix: *fix_own_key
    seal: *keep_own_key
