"""A seeded, synthetic model-hub release with planted faults."""
