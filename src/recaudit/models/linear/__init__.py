"""Item-to-item models with a closed form, and their selection on validation data."""
