"""What a recipe's steps can lose: for each kind, the noun that is counted and the note."""

SENTENCES = {
    "alpha": ("image", "dropped the transparency of {} ({}); use --background COLOR or --color rgba"),
    "channels": ("image", "left out the extra channels of {} ({}); --color native keeps them"),
    "untagged": ("image", "--nodata changed nothing in {} with no no-data value ({})"),
    "depth": ("image", "reduced the bit depth of {} ({}); a wider --dtype keeps it"),
    "numbers": ("image", "kept the stored numbers of {} ({}); --input-range A:B sets black and white"),
    "outside": (
        "image",
        "kept the numbers of {} that lie outside 0..1 ({}); --input-range A:B or p1:p99 sets black and white",
    ),
    "clipped": ("value", "clipped {} outside --input-range ({})"),
    "saturated": ("value", "saturated {} that --dtype cannot hold ({})"),
    "nan": ("NaN", "wrote {} as zero, since --dtype is an integer type ({})"),
    "nonfinite": ("NaN or infinite value", "kept {} ({})"),
}
