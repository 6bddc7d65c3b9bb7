"""Why an image cannot be judged."""

from __future__ import annotations


class ImageError(Exception):
    """The image cannot be read as a whole. The message goes after the image's path, as in `is cut short`."""


class MissingToolError(ImageError):
    """A program that the format needs is not installed."""


def cut_short() -> ImageError:
    """Return the error for an image that ends too early."""
    return ImageError("is cut short")


def damaged(detail: object) -> ImageError:
    """Return the error for an image that breaks its format's rules."""
    return ImageError(f"is damaged: {detail}")


def no_room() -> ImageError:
    """Return the error for a temporary folder that is too small."""
    return ImageError("needs more room than the temporary folder has; set TMPDIR")
