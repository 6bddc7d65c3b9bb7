"""Builds what most tests of the lab need, so that other work can go on meanwhile. `make lab-images` runs it."""

from tests.support.lab import container, standins

if __name__ == "__main__":
    container.debian_image()
    standins.repository()
