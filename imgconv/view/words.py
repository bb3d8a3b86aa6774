"""The words that the viewing options take, default first. `--help` imports this, so it stays light."""

from imgconv.core import choices

LAYOUTS = (*choices.LAYOUT_WORDS, "hwio")
COLORS = choices.COLORS
DEPTHS = ("8", "16", "32")
CMAPS = ("gray", "viridis", "magma", "coolwarm", "labels")
SCOPES = ("all", "each")
PROJECTIONS = ("max", "mean")
CAPTIONS = ("auto", "none", "index", "name", "label")
FITS = ("stretch", "cover", "pad", "crop")
MAX_TILES = 1024
