"""What `convert` did."""

from dataclasses import dataclass, field


@dataclass
class Report:
    """The fields of `imgconv to-npy --json`."""

    output: str
    count: int
    """Samples written."""
    shape: tuple[int, ...] | None
    """None for a folder of files that differ in shape."""
    dtype: str | None
    layout: str
    color: str
    range: tuple[float, float] | None
    """Black and white before mean and std. None where stored numbers are kept."""
    bytes: int
    converted: int = 0
    reused: int = 0
    """Input files that an earlier run had already converted."""
    up_to_date: bool = False
    """Whether no array had to be written."""
    skipped: list[dict[str, str]] = field(default_factory=list)
    ignored: dict[str, int] = field(default_factory=dict)
    """Files that are not images, by extension."""
    losses: dict[str, int] = field(default_factory=dict)
    classes: list[str] | None = None
    class_counts: dict[str, int] | None = None
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dry_run: bool = False
