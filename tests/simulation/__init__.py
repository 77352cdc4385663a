"""Real nodes on a network, disks and clocks that one seed controls. See docs/reliability.md."""
