"""The power-cut test: recording a node at work, and the disks that a cut could leave."""
