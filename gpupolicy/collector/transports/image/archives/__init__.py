"""Images that can only be read from start to end: tar, cpio, and the layers of a container image."""
