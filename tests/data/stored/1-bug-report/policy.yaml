name: stored
gpus: {count: 2, ecc: on}
