gpus: {vendor: nvidia}
golden: {driver: 580.178.04}
