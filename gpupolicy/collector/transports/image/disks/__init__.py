"""Raw and qcow2 disks: their bytes, their partitions, and how those are joined into one tree."""
