name: h100-lustre
extends: [nvidia-h100]
matrix:
  - name: r580
    driver: ">=580.178.04, <581"
    packages: {"lustre-client-modules-{kernel}": 2.15.*}
