"""Pure comparisons: of two hosts or images, of a host with its peers, and of two reports."""
