from imgconv.core.page import Array

AVX2: int

def resize(
    source: Array,
    target: Array,
    scaled: tuple[int, int],
    corner: tuple[int, int],
    filter: int,
    vertical_first: bool,
    simd: bool,
    /,
) -> None: ...
def look_up(source: Array, table: Array, target: Array, /) -> None: ...
def unfilter_png(rows: bytes | bytearray, target: Array, /) -> None: ...
def summarise(source: Array, target: Array, /) -> None: ...
