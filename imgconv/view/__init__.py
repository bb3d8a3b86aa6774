"""Looking at tensors: guesses, pictures, mosaics, statistics and comparison."""
