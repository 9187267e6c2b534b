"""Item vectors from text, a graph or a sentence encoder."""
