"""GPUs for the lab's nvidia-smi, which takes settings."""


def gpu(bus, **fields):
    modes = {
        f"{name}.mode.{when}": mode
        for name, mode in (("ecc", "Enabled"), ("mig", "Disabled"))
        for when in ("current", "pending")
    }
    limits = {
        "power.limit": "700.00",
        "power.default_limit": "700.00",
        "power.min_limit": "200.00",
        "power.max_limit": "700.00",
    }
    identity = {"pci.bus_id": f"00000000:{bus:02X}:00.0", "pci.device_id": "0x233010DE", "uuid": f"GPU-{bus:08x}"}
    return {**identity, **modes, **limits, "persistence_mode": "Disabled", "instances": [], **fields}
