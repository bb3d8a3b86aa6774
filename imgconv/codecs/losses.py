"""What decoding can change or leave out: for each kind, the noun that is counted and the note."""

SENTENCES = {
    "rotated": ("image", "rotated {} upright ({}); --no-orient keeps the stored orientation"),
    "pages": ("file", "read only the first page of {} ({}); --pages all reads every page"),
    "axes": ("file", "{} with ImageJ or OME axes ({}); --pages axes follows them"),
    "series": ("file", "read only the first series of {} ({}); --pages all reads every page"),
    "layers": ("image", "read only the colour and alpha channels of {} ({})"),
    "extras": ("image", "left out the channels beside the colour and alpha of {} ({}); --color native keeps them"),
    "frame": ("image", "read the data window of {}, which is not the display window ({})"),
    "scans": ("image", "read {} with the last JPEG scans missing, so with less detail ({})"),
    "palettes": ("file", "kept the indices of {} whose frames have different palettes ({}); --color rgb applies them"),
    "inverted": ("file", "inverted {} in which low numbers mean white ({}); --color native keeps the stored numbers"),
    "negative": ("image", "inverted {} tagged as having 0 for white ({}); --color index keeps the stored numbers"),
    "overhang": ("file", "cut off the frames that reach outside the picture in {} ({})"),
    "stencil": ("file", "left out the transparency mask stored beside the picture in {} ({})"),
    "stack": ("file", "found fewer pages in {} than the header counts ({})"),
    "lookup": ("image", "applied ImageJ's display colours to {} ({}); --color index keeps the stored numbers"),
    "nodata": ("image", "took the no-data pixels of {} as real values ({}); --nodata nan or --nodata N replaces them"),
}
