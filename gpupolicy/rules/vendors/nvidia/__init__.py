"""The checks that only NVIDIA's GPUs need."""
