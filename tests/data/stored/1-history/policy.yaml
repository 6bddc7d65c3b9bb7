name: h100-training
matrix:
  - {name: r580, os: ubuntu 24.04, kernel: 6.8.*, driver: ">=580.178.04, <581", module: open}
  - {name: r595, os: ubuntu 24.04, kernel: ">=6.14", driver: ">=595.91.07, <596", module: open}
kernel: {iommu: passthrough}
rdma: {ports: 8, rate: 400}
power: {cap: 500 W}
