"""Fields that contradict each other, or that would have no effect."""

from imgconv.core import choices, layouts
from imgconv.core.errors import UsageError
from imgconv.recipe.fields import DEFAULTS, Fields
from imgconv.recipe.flag import flag_name
from imgconv.recipe.sizing import SIZINGS

SCALINGS = ("shorter", "longer", "resize", "area", "multiple")
"""The fields that scale an image before it is fitted to `--size`."""

# A field that is set, and the fields of which it needs at least one.
_NEEDS = {
    "multiple_rounding": ("multiple",),
    "anchor": ("size", "square", "pad_multiple"),
    "float_resize": ("size", *SCALINGS),
    "rounding": ("quantize",),
    "overlap": ("patch",),
}
# A field that is set, and the fields that cannot go with it.
_EXCLUDES = {
    "resize": ("shorter", "longer"),
    "area": ("shorter", "longer", "resize", "multiple_rounding"),
    "pad_to": ("pad_multiple",),
    "draft": ("square", "patch"),
}
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "gray": 1, "index": 1}


def check(recipe: Fields) -> None:
    _check_pairs(recipe)
    _check_geometry(recipe)
    _check_values(recipe)
    _check_axes(recipe)


def _check_pairs(recipe: Fields) -> None:
    given = {name for name, default in DEFAULTS.items() if getattr(recipe, name) != default}
    for name, needed in _NEEDS.items():
        if name in given and given.isdisjoint(needed):
            raise UsageError(f"{flag_name(name)} has no effect without {' or '.join(map(flag_name, needed))}.")
    for name, excluded in _EXCLUDES.items():
        for other in excluded:
            if {name, other} <= given:
                raise UsageError(f"give {flag_name(name)} or {flag_name(other)}, not both.")


def _check_geometry(recipe: Fields) -> None:
    if recipe.fit != "stretch" and not recipe.size:
        raise UsageError(f"--fit {recipe.fit} needs a --size to fit into.")
    if recipe.anchor != "center" and recipe.fit == "stretch" and not (recipe.square or recipe.pad_multiple):
        raise UsageError("--anchor has no effect on a stretch. Add --fit pad, --fit cover or --fit crop.")
    if recipe.multiple and recipe.size and not (recipe.shorter or recipe.longer or recipe.resize or recipe.area):
        raise UsageError("--size already fixes the sides, so --multiple would have no use. Give one of them.")
    pads_with_color = recipe.fit != "stretch" or recipe.square or recipe.patch
    if (recipe.pad_to or recipe.pad_multiple) and any(recipe.pad_value) and not pads_with_color:
        raise UsageError("--pad-to and --pad-multiple add zeros. For --pad-value, use --size with --fit pad or crop.")
    if recipe.sizing and not all(getattr(recipe, name) for name in SIZINGS[recipe.sizing].needs):
        needs = " and ".join(map(flag_name, SIZINGS[recipe.sizing].needs))
        raise UsageError(f"--sizing {recipe.sizing} needs {needs}.")
    if recipe.patch and recipe.overlap >= min(recipe.patch):
        raise UsageError(f"--overlap must be less than the patch's sides, so below {min(recipe.patch)}.")


def _check_values(recipe: Fields) -> None:
    if recipe.quantize and recipe.dtype not in choices.INTEGER_DTYPES:
        raise UsageError("--quantize needs an integer type. Add --dtype int8 or --dtype uint8.")
    if (recipe.mean or recipe.std) and recipe.dtype.startswith("uint") and not recipe.quantize:
        raise UsageError(
            f"--mean and --std give negative numbers and fractions, which {recipe.dtype} cannot hold. "
            "Use a float --dtype, or add --quantize SCALE,ZERO."
        )
    if recipe.dtype == "int8" and recipe.std and max(recipe.std) < 1 and not (recipe.quantize or recipe.range):
        raise UsageError("this --std is for values in 0..1, but int8 spans -128..127. Add --quantize SCALE,ZERO.")
    for name in ("std", "divisor"):
        if 0 in (getattr(recipe, name) or ()):
            raise UsageError(f"--{name} cannot be 0: values are divided by it.")
    if recipe.color == "index" and (recipe.background or recipe.icc):
        raise UsageError("--color index keeps palette indices, so --background and --icc do not apply.")
    has_bias_image = recipe.bias and not isinstance(recipe.bias, tuple)
    if has_bias_image and (recipe.pad_to or recipe.pad_multiple or recipe.patchify):
        raise UsageError("a --bias image cannot go with --pad-to, --pad-multiple or --patchify. Give numbers.")


def _check_axes(recipe: Fields) -> None:
    if recipe.patchify and (recipe.layout != layouts.ROWS or recipe.pages in ("depth", "axes")):
        raise UsageError(
            "--patchify makes rows of one flat image, so it takes no --layout and no --pages depth or axes."
        )
    if recipe.layout == layouts.ROWS and not recipe.patchify:
        raise UsageError("--layout rows needs --patchify, which gives the size of a patch.")
    if recipe.pages == "depth" and not layouts.has_depth(recipe.layout) and recipe.layout != "flat":
        raise UsageError(f"--pages depth needs a D axis, which {recipe.layout} lacks. Use --layout ncdhw.")
    count = _CHANNELS.get(recipe.color)
    if count and count > 1 and recipe.layout in ("nhw", "hw"):
        raise UsageError(f"--layout {recipe.layout} holds one channel. Add --color gray.")
    if count and recipe.pages != "channels":
        for name in ("mean", "std", "divisor", "bias", "pad_value"):
            value = getattr(recipe, name)
            if isinstance(value, tuple) and len(value) not in (1, count):
                raise UsageError(
                    f"{flag_name(name)} has {len(value)} numbers, but --color {recipe.color} "
                    f"has {count}. Give one number, or one per channel."
                )
