"""Files that appear whole or not at all: one sink per output kind, encoders, depfiles."""
