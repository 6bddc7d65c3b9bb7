# An all-reduce over every GPU of the node, with its result checked. It needs nccl-tests on PATH.
# The metric is the bus bandwidth in GB/s, averaged over the message sizes. What is good depends on the hardware, so
# add your own lower limit: `smoke: [{id: nccl, metric: {min: 350}}]`.
smoke:
  - id: nccl
    timeout: 10m
    metric: {pattern: '^# Avg bus bandwidth +: (\S+)', max_drop: 5%}
    run:
      - sh
      - -ec
      - |
        gpus=$(nvidia-smi -L | grep -c '^GPU ')
        exec all_reduce_perf --minbytes 8M --maxbytes 1G --stepfactor 4 --check 1 --ngpus "$gpus"
