"""The six families of checks."""
