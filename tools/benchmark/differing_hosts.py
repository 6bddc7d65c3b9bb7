"""Copies of one snapshot that differ as the hosts of one fleet do, so that no cache can take one for another.

Names, ids, times, sensors, loads and counters differ. Versions, settings and the PCI tree are the same.
"""

from __future__ import annotations

import gzip
import json
import random
import re
from pathlib import Path
from typing import NamedTuple

# The patterns match the snapshot's JSON text, where a line ends with `\n` as two characters. Each has one group.
_NUMBER = r"(\d+(?:\.\d+)?)"
_HEX = "[0-9a-f]"

# These digits become the host's number. So an id that stands in several places stays one id.
_IDS = (
    rf"GPU-({_HEX}{{5}})",
    r"<serial>(\d{5})",
    rf"<pdi>0x({_HEX}{{5}})",
    rf'boot_id": "({_HEX}{{5}})',
    rf"UUID=({_HEX}{{5}})",
    r'(?:product|chassis)_serial": "(\w)',
    r'kernel/hostname": "([\w.-]+)',
)

# Each of these numbers rises by a random amount, up to the figure beside it.
_READINGS = {
    rf"<(?:gpu_temp|gpu_temp_tlimit|memory_temp)>{_NUMBER}": 20,
    rf"<(?:average_|instant_)?power_draw>{_NUMBER}": 80,
    rf"<(?:tx_util|rx_util|used|latest_duration)>{_NUMBER}": 5000,
    rf"<(?:gpu_util|memory_util)>{_NUMBER}": 60,
    rf"<(?:replay_counter|dram_correctable|pid)>{_NUMBER}": 50,
    rf"<clocks_event_reasons_counters_sw_power_cap>{_NUMBER}": 10**9,
    rf"<clocks>[^<]*<graphics_clock>{_NUMBER}": 300,
    rf"<sm_clock>{_NUMBER}(?= MHz</sm_clock>[^<]*<mem_clock>[^<]*</mem_clock>[^<]*<video[^/]*/[^/]*/clocks>)": 300,
    r"<timestamp>[^<:]*:\d\d:(\d)": 4,
    rf"Link \d+: Replay Errors: {_NUMBER}": 0.502,  # it is rounded, so about one link in 250 has an error
    rf"TOTAL_ERR_COR {_NUMBER}": 0.505,
    rf"(?:MemFree|MemAvailable|Cached): +{_NUMBER}": 10**6,
    rf'"/proc/(?:uptime|stat)": "(?:cpu +)?{_NUMBER}': 10**6,
    rf"btime {_NUMBER}": 10**4,
    rf'"/proc/loadavg": "{_NUMBER}': 8,
    rf" avg\d+={_NUMBER}": 1,
    rf" total={_NUMBER}": 10**6,
    rf'_packets": "{_NUMBER}': 10**7,
    rf'port_rcv_errors": "{_NUMBER}': 20,
    rf'"disk free": \{{"/": \[\d+, {_NUMBER}': 10**4,
    rf'"(?:pid|offset)": {_NUMBER}': 10**4,
    rf'"readings": \[\[{_NUMBER}': 10**5,
    rf'"last_seen": \[{_NUMBER}': 1000,
    rf'"\[ *{_NUMBER}(?=\] )': 1000,  # the time of a line in the kernel's log
}


class _Place(NamedTuple):
    """Where the sample has a value that differs between hosts."""

    start: int
    end: int
    most: float | None  # how far the number may rise; None for an id


def _places(text: str) -> list[_Place]:
    places = []
    for pattern, most in {**dict.fromkeys(_IDS), **_READINGS}.items():
        for found in re.finditer(pattern, text):
            places.append(_Place(found.start(1), found.end(1), most))
    return sorted(places, key=lambda place: place.start)


def _text_of_host(text: str, places: list[_Place], number: int) -> str:
    chance = random.Random(number)  # each run measures the same hosts
    parts = []
    position = 0
    for start, end, most in places:
        parts.append(text[position:start])
        position = end
        if most is None:
            parts.append(f"{number:05}")
            continue
        reading = text[start:end]
        decimals = len(reading.partition(".")[2])
        parts.append(f"{float(reading) + chance.uniform(0, most):.{decimals}f}")
    parts.append(text[position:])
    return "".join(parts)


def write(sample: bytes, folder: Path, numbers: range) -> None:
    """Write one copy of a packed snapshot for each number, as gpu00000.json.gz and so on."""
    text = json.dumps(json.loads(gzip.decompress(sample)) | {"host": "@HOST@"})
    places = _places(text)
    for number in numbers:
        name = f"gpu{number:05}"
        copy = _text_of_host(text, places, number).replace("@HOST@", name)
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(copy.encode(), 1))
