"""Write corrected copies of a release."""
