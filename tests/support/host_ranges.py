"""Host ranges as Slurm and Ansible write them, and the hosts that they stand for."""

SLURM = {
    "gpu[1-3,7]": "gpu1 gpu2 gpu3 gpu7",
    "gpu[08-11]": "gpu08 gpu09 gpu10 gpu11",
    "gpu[9-011]": "gpu9 gpu10 gpu11",
    "gpu[001-3]": "gpu001 gpu002 gpu003",
    "gpu[099-100]": "gpu099 gpu100",
    "gpu[1,01,001]": "gpu1 gpu01 gpu001",
    "gpu[12]": "gpu12",
    "r[1-2]n[03-04]": "r1n03 r1n04 r2n03 r2n04",
    "n[1-2][9-10]": "n19 n110 n29 n210",
    "n[1234567890123-1234567890124]": "n1234567890123 n1234567890124",
}
ANSIBLE = {
    "gpu[01:10:2]": "gpu01 gpu03 gpu05 gpu07 gpu09",
    "gpu[a:c]": "gpua gpub gpuc",
    "gpu[a:e:2]": "gpua gpuc gpue",
    "gpu[z:B]": "gpuz gpuA gpuB",
    "gpu[:2]": "gpu0 gpu1 gpu2",
    "gpu[9:10]-[a:b].example.org": "gpu9-a.example.org gpu9-b.example.org gpu10-a.example.org gpu10-b.example.org",
    "10.0.0.[8:9]": "10.0.0.8 10.0.0.9",
}
