"""Finding the recipe that turns an image into a given tensor."""
