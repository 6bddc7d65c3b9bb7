name: stored
gpus: {count: 8}
