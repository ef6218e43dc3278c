"""The machine's cores, memory, disk and terminal."""
