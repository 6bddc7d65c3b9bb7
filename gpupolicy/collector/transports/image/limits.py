"""The limits for an image of any format. Those for paths are in `storage/member_limits.py`."""

MEMBER_LIMIT = 2_000_000
FOLDER_LIMIT = 500_000
LISTING_LIMIT = 64 << 20  # the names in one folder of a file system, or a tool's other text
COPIED_LIMIT = 8 << 30  # the files that the probe reads
PARTITION_LIMIT = 256
LAYER_LIMIT = 1000
MANIFEST_LIMIT = 4 << 20
TOOL_SILENCE_LIMIT_S = 600
