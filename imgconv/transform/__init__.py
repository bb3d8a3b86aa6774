"""Pure steps from array to array: colour, geometry, values, one-hot."""
