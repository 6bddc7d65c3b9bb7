"""An Intel Gaudi 2 node. Its hl-smi prints the layout of release 1.12, with made-up values."""

from tests.support.nodes.machine import Machine

FIRMWARE = "hl-gaudi2-1.20.0-fw-58.1.1-sec-9"
HEADER = """
================ HL-SMI LOG ================

Driver Version                          : 1.20.0-0a1b2c3

Attached AIPs                           : {count}
"""
DEVICE = """
[{number}] AIP (accel{number}) {address}
        Product Name                    : HL-225
        Module status                   : {status}
        AIP UUID                        : 01P0-HL2080A0-15-TEST00-00-00-0{number}
        Firmware [SPI] Version          : Preboot version {firmware} (Jan 15 2025 - 10:00:00)
        Clocks Throttle Reasons
                HW Slowdown             : {hw_slowdown}
                        Thermal Slowdown
                                        : {thermal_slowdown}
                        Power Slowdown
                                        : {power_slowdown}
        Memory Type                     : HBM
        Memory Usage
                Total                   : 98304 MB
                Used                    : 768 MB
        Power Readings (54V PSU)
                Power Management        : auto
                Power Draw              : 310 W
                Power Max               : 550 W
                Power Limit             : {limit_54v}
        Power Readings (12V PSU)
                Power Management        : N/A
                Power Draw              : 35 W
                Power Max               : 50 W
                Power Limit             : {limit_12v}
        Clocks Max
                [1] soc                 : 1650 MHz
        Replaced Rows
                Single Bit ECC          : {replaced_rows}
                Double Bit ECC          : 0
                Pending                 : {pending}
"""
HEALTHY = {
    "status": "Operational",
    "firmware": FIRMWARE,
    "hw_slowdown": "Not Active",
    "thermal_slowdown": "Not Active",
    "power_slowdown": "Not Active",
    "limit_54v": "450 W",
    "limit_12v": "50 W",
    "replaced_rows": "0",
    "pending": "No",
}


class Gaudi(Machine):
    """A healthy node whose devices are capped at 500 W."""

    def __init__(self, count=2, name="node1"):
        super().__init__(name)
        self.reported = {}  # address: the values that hl-smi prints
        for number in range(count):
            self.slot(number, "1da3:1020", "120000", "habanalabs")
            files = {
                "status": "Operational",
                "preboot_btl_ver": f"Preboot version {FIRMWARE} (Jan 15 2025 - 10:00:00)",
                f"hwmon/hwmon{number}/name": "HL225",
                f"hwmon/hwmon{number}/temp1_input": 41000,
                f"hwmon/hwmon{number}/temp1_crit": 103000,
            }
            self.set(self.gpus[-1], files)
            self.put({f"/dev/accel/accel{number}": ""})
            self.reported[self.gpus[-1]] = dict(HEALTHY)
        self.module("habanalabs", "1.20.0-0a1b2c3")
        self.packages["habanalabs-dkms"] = "1.20.0-543"
        self.install_hl_smi()

    def hl_smi(self):
        """Return the output of `hl-smi -q`."""
        text = HEADER.format(count=len(self.reported))
        for number, (address, values) in enumerate(self.reported.items()):
            text += DEVICE.format(number=number, address=address, **values)
        return text

    def install_hl_smi(self):
        """Make hl-smi print what `reported` holds now."""
        self.tool("/usr/bin/hl-smi", {"-q": self.hl_smi()})

    def report(self, **values):
        """Change what hl-smi prints about the last device."""
        self.reported[self.gpus[-1]].update(values)
        self.install_hl_smi()
