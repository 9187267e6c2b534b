"""Find, read and write the layouts that releases come in."""
