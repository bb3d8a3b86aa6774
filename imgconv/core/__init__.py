"""What every layer shares: errors, notation, layouts, pages and samples."""
