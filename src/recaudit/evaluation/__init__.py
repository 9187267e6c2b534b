"""Full-catalogue ranking, metrics and significance."""
