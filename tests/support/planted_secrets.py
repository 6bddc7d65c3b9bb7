"""Kernel arguments and log lines in which the word FAKE stands for a secret."""

ON_A_COMMAND_LINE = [
    "innocent=FAKE",
    "FAKE",
    "FAKEZQ==",
    "user:FAKE@host",
    "https://host/FAKE?a=b",
    '"innocent=FAKE FAKE=1"',
    'innocent="FAKE FAKE"',
    "innocent='FAKE FAKE=1 FAKE'",
    r"innocent=FAKE\ FAKE=1",
    r'innocent="a \"FAKE FAKE=1\" b"',
    "innocent=$6$FAKE$FAKE",
    "cc: FAKE=1 password: FAKE end_cc",
    "root=cifs://user:FAKE@host/share",
    "root=/dev/nfs,password=FAKE",
    "BOOT_IMAGE=(http,host)/FAKE/vmlinuz",
    "console=user:FAKE@host",
    "nvidia.secret=FAKE",
    "forbidden=FAKE",
    "wanted_token=FAKE",
    "wanted=https://user:a,FAKE,b@host",
    "-- FAKE=1",
]
XID = "NVRM: Xid (PCI:0000:23:00): 31, "
# Each line of the kernel log, and what may be kept of it.
LOG = {
    f"{XID}pid=1, name=FAKE, Ch 00000008, intr 0": f"{XID}Ch 00000008, intr 0",
    f"{XID}pid=1, name=a, FAKE, b, Some new text": f"{XID}Some new text",
    f"{XID}pid=1, name=FAKE\\xc3\\xa9\\x0a, FAKE, Some new text": f"{XID}Some new text",
    f"{XID}pid=1, name=a longer name than Linux has, FAKE, Ch 00000008": f"{XID}Ch 00000008",
    f"{XID}pid='<unknown>', name=FAKE": XID,
    "FAKE, GPU has fallen off the bus.": "has fallen off the bus",
    "FAKE[7]: modprobe FAKE: Key was rejected by service": "Key was rejected by service",
    "i915 0000:00:02.0: [drm] GPU HANG: ecode 9, in a [1] FAKE [77]": "i915 0000:00:02.0: [drm] GPU HANG: ecode 9",
    "i915 0000:00:02.0: [drm] FAKE in a[77] context reset due to GPU hang": (
        "i915 0000:00:02.0: [drm] context reset due to GPU hang"
    ),
    "xe 0000:03:00.0: [drm] Engine reset: guc_id=2 in FAKE [7]": "xe 0000:03:00.0: [drm] Engine reset: guc_id=2",
    "amdgpu 0000:05:00.0: failed for process  FAKE pid 7 thread FAKE pid 8": "amdgpu 0000:05:00.0: failed",
    "amdgpu 0000:05:00.0: amdgpu: Process FAKE-reset(pid 7)": "amdgpu 0000:05:00.0: amdgpu:",
    "amdgpu 0000:05:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block": (
        "amdgpu 0000:05:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block"
    ),
}
