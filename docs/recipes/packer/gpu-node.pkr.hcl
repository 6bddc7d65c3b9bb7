# Boots a cloud image, brings it to the policy, seals it, and audits the disk. It writes output/gpu-node.qcow2.

variable "base_image" {
  type        = string
  description = "The path or URL of a disk image that has cloud-init and Python."
}

variable "base_image_checksum" {
  type        = string
  description = "Such as sha256:HASH, or file:URL."
}

variable "ssh_key" {
  type        = string
  description = "A private key for this build only. Its public key is beside it."
  default     = "builder-key"
}

variable "policy" {
  type    = string
  default = "policy.yaml"
}

variable "accelerator" {
  type        = string
  description = "tcg emulates the machine, where KVM does not work."
  default     = "kvm"
}

source "qemu" "gpu-node" {
  iso_url          = var.base_image
  iso_checksum     = var.base_image_checksum
  disk_image       = true
  disk_size        = "20G"
  format           = "qcow2"
  output_directory = "output"
  vm_name          = "gpu-node.qcow2"
  memory           = 4096
  accelerator      = var.accelerator
  headless         = true

  cd_label = "cidata"
  cd_content = {
    "meta-data" = "instance-id: builder\n"
    "user-data" = "#cloud-config\n${yamlencode({
      users               = []
      disable_root        = false
      ssh_authorized_keys = [file("${var.ssh_key}.pub")]
    })}"
  }

  ssh_username         = "root"
  ssh_private_key_file = var.ssh_key
  ssh_timeout          = "15m"
  # Ansible needs the builder's key until its last task, so the key goes only now.
  shutdown_command = "rm /root/.ssh/authorized_keys && systemctl poweroff"
}

build {
  sources = ["source.qemu.gpu-node"]

  # cloud-init must not write its state after the seal role has removed it. 2 means that it only warned.
  provisioner "shell" {
    inline           = ["cloud-init status --wait"]
    valid_exit_codes = [0, 2]
  }

  provisioner "shell-local" {
    inline = ["gpupolicy vars -p '${var.policy}' --namespaced -o policy-vars.yml"]
  }

  provisioner "ansible" {
    playbook_file   = "${path.root}/playbook.yml"
    user            = "root"
    use_proxy       = false
    extra_arguments = ["--extra-vars", "@policy-vars.yml"]
    # The seal role removes the host keys, so no new connection can be made after it.
    ansible_env_vars = ["ANSIBLE_PIPELINING=true", "ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=10m"]
  }

  # Any exit code except 0 fails the build.
  post-processor "shell-local" {
    inline = ["gpupolicy audit -p '${var.policy}' --image output/gpu-node.qcow2 --save html,junit,sarif,cyclonedx"]
  }
}
