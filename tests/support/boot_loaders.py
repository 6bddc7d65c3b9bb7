"""Boot loader configurations, in the shapes that Ubuntu and RHEL write."""

OLD, NEW = "6.8.0-9-generic", "6.8.0-10-generic"
HEADER = """
if [ -s $prefix/grubenv ]; then
  load_env
fi
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
   set next_entry=
else
   set default="DEFAULT"
fi
if [ x"${feature_menuentry_id}" = xy ]; then menuentry_id_option="--id"; else menuentry_id_option=""; fi
export menuentry_id_option
function gfxmode {
  set default=9
}
set superusers="admin"
password_pbkdf2 admin grub.pbkdf2.sha512.10000.hunter2
"""
UBUNTU = f"""{HEADER}
menuentry 'Ubuntu' --class ubuntu $menuentry_id_option 'simple' {{
  if [ "${{initrdfail}}" = 1 ]; then
    linux /vmlinuz-{NEW} fallback
  else
    linux /vmlinuz-{NEW} ro "dyndbg=file a.c +p" $vt_handoff # a comment
  fi
}}
submenu 'Advanced options' $menuentry_id_option 'advanced' {{
  menuentry 'With {NEW}' $menuentry_id_option 'new' {{
    linux /vmlinuz-{NEW} ro
  }}
  menuentry "With {OLD}" $menuentry_id_option 'old' {{
    linux /vmlinuz-{OLD} ro
  }}
}}
menuentry 'UEFI Firmware Settings' {{ fwsetup; }}
"""
RHEL = f"""{HEADER.replace("DEFAULT", "${saved_entry}")}
if [ -n "${{boot_counter}}" -a "${{boot_success}}" = "0" ]; then
  if [ "${{boot_counter}}" = "0" -o "${{boot_counter}}" = "-1" ]; then
    set default=1
  fi
fi
set tuned_params="isolcpus=1"
if [ -z "${{kernelopts}}" ]; then
  set kernelopts="root=/dev/fallback"
fi
insmod blscfg
blscfg
"""
GUID = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def entries(partition, extra=""):
    """Return the files of a loader entry for each of the two kernels."""
    return {
        f"{partition}/loader/entries/id-{release}.conf": f"title Linux {release}\nversion {release}\n"
        f"linux /vmlinuz-{release}\noptions $kernelopts $tuned_params\n{extra}"
        for release in (OLD, NEW)
    } | {f"{partition}/vmlinuz-{release}": "" for release in (OLD, NEW)}


def block(settings):
    """Return a grubenv file with these settings."""
    return f"# GRUB Environment Block\n{settings}\n####"


def efi(**variables):
    """Return the files of these EFI variables of systemd-boot."""
    return {
        f"/sys/firmware/efi/efivars/{name}-{GUID}": bytes(4) + f"{text}\0".encode("utf-16-le")
        for name, text in variables.items()
    }
