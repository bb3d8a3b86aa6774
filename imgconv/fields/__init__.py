"""What travels with an image: labels, targets, masks and boxes."""
