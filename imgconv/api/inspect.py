"""`imgconv.inspect`: what is in a tensor or an image folder, and whether it is what was expected."""

from collections.abc import Callable
from typing import Any

from imgconv.core.threads import worker_count
from imgconv.diagnose.expectations import Expectations
from imgconv.diagnose.images import is_in_memory_image
from imgconv.diagnose.inspection import Inspection
from imgconv.diagnose.inspector import Inspector
from imgconv.diagnose.survey import Surveyor
from imgconv.view.reading import Reading, is_path

__all__ = ["Inspection", "inspect"]

_MOST_WORKERS = 8


def inspect(
    path_or_array: Any,
    *,
    stats: bool = False,
    values: str | None = None,
    expect_shape: Any = None,
    expect_dtype: Any = None,
    expect_range: Any = None,
    expect_finite: bool = False,
    strict: bool = False,
    jobs: int | None = None,
    thumbnails: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
    **reading: Any,
) -> Inspection:
    """Describe an array, a torch tensor, a tensor file, an image, an image folder, or a list of paths or images.

    An image may be a PIL image or a Hugging Face image cell. `stats` adds the mean and std of each channel of the
    images. `values` is an index such as `"0,:,:2,:2"`, whose numbers go in the array's `values`.

    `expect_shape` (in which -1 is any length), `expect_dtype`, `expect_range` and `expect_finite` say what an
    array should be. Each that is not met goes in `failures`. With `strict`, so does every warning, unreadable
    image and duplicate.

    `jobs` is the number of threads. With `thumbnails`, each array's first pictures are drawn for the terminal.
    `progress` is called with the number of further images done, and their total if it is known. The other
    keywords are the reading flags of `imgconv inspect`.
    """
    expected = Expectations.parse(expect_shape, expect_dtype, expect_range, expect_finite)
    parsed = Reading.parse(**reading)
    surveyor = Surveyor(stats, parsed.view.color, min(worker_count(jobs), _MOST_WORKERS), progress)
    inspector = Inspector(parsed, expected, values, strict, thumbnails, surveyor)
    is_list = isinstance(path_or_array, list | tuple) and path_or_array
    is_several = is_list and all(is_path(item) or is_in_memory_image(item) for item in path_or_array)
    return inspector.inspect(list(path_or_array) if is_several else [path_or_array])
