"""Tables as the input: their rows give the samples and their order."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from imgconv.codecs.suffixes import without_suffix
from imgconv.containers.manifest import read_json
from imgconv.core import remote
from imgconv.core.errors import ImageError, ImgconvError, UsageError, counted, listed
from imgconv.sources.cells import Annotations, Columns, evident_label
from imgconv.sources.image_paths import ImagePaths
from imgconv.sources.inputs import Input, common_folder, inside
from imgconv.sources.listing import Listing
from imgconv.sources.options import SourceOptions
from imgconv.sources.source import Member, Source
from imgconv.sources.tables import LABEL_HEADINGS, NAME_HEADINGS, TOP, Embedded, Row, Table

_PATH_HEADINGS = tuple(heading for heading in NAME_HEADINGS if "file" in heading or "path" in heading)


def add_tables(listing: Listing, inputs: list[Input]) -> None:
    options = listing.options
    if options.root is not None and not remote.is_url(options.root) and not os.path.isdir(options.root):
        raise ImgconvError(f"--root {options.root}: no such folder.")
    if options.labels is not None and not options.by_folders:  # the column flags are then for those labels
        options = SourceOptions(root=options.root)
    stems = [PurePosixPath(entry.name).stem for entry in inputs]
    if len(set(stems)) < len(stems):
        stems = [str(PurePosixPath(entry.name).with_suffix("")) for entry in inputs]
    sources: list[Source] = []
    numbered: list[str] = []
    homes: list[str] = []
    tables: list[Columns] = []
    for entry, stem in zip(inputs, stems, strict=True):
        rows = _Rows(listing, entry, options)
        sources += rows.sources()
        numbered += [f"{stem}/{number}" for number in range(len(rows.table.rows))]
        homes += ["" if rows.embedded else posixpath.dirname(entry.name)] * len(rows.table.rows)
        listing.folders += rows.paths.visited()
        # Only the first table's rows are kept, for messages.
        rows.table.rows = [] if tables else rows.table.rows
        tables.append(rows.columns)
    named = [columns for columns in tables if columns.class_names]
    if other := next((columns for columns in named if columns.class_names != named[0].class_names), None):
        raise ImgconvError(f"{named[0].table.name} and {other.table.name} list different classes. Convert them apart.")
    listing.annotations = Annotations([source.cells for source in sources if source.cells], (named or tables)[0])
    if len(homes_of_splits := {(e.split, posixpath.dirname(e.name)) for e in inputs}) > len({e.split for e in inputs}):
        folders = sorted({folder or "." for _, folder in homes_of_splits})
        listing.remarks.append(f"joined the tables of {listed(folders)}; for one of them alone, give that folder")
    names = _unique_names([source.name for source in sources], homes)
    if names is None and any(source.name and not source.member for source in sources):
        listing.remarks.append(f"some rows name the same image, so each is named by its number, as {numbered[0]}")
    for source, name, number in zip(sources, names or numbered, numbered, strict=True):
        if source.cells and source.cells.kept:
            listing.entries.append(source._replace(name=name or number))


def _unique_names(paths: list[str], homes: list[str]) -> list[str] | None:
    """The paths as written, else from the tables' common folder. An absolute path loses the part that all share."""
    whole = {posixpath.dirname(path) for path in paths if remote.is_url(path) or os.path.isabs(path)}
    if parent := common_folder(whole):
        paths = [path[len(parent) :].lstrip("/") if posixpath.dirname(path) in whole else path for path in paths]
    for names in (paths, [path and posixpath.join(home, path) for home, path in zip(homes, paths, strict=True)]):
        if len(set(filter(None, names))) == sum(map(bool, names)):
            return names
    return None


class _Rows:
    """One table, with its columns worked out."""

    def __init__(self, listing: Listing, entry: Input, options: SourceOptions) -> None:
        assert entry.kind
        self.listing, self.entry, self.options = listing, entry, options
        named = [str(column) for _, column in options.columns]
        table: Table = entry.kind.load().read(entry.path, [*named, "split", *NAME_HEADINGS, *LABEL_HEADINGS])
        self.table = table
        home = remote.Url(entry.path).parent.text if remote.is_url(entry.path) else os.path.dirname(entry.path)
        self.paths = ImagePaths(home if options.root is None else os.fspath(options.root))
        if not table.find_header(named, [NAME_HEADINGS]) and (above := table.find_header(is_data=self._is_data)):
            listing.remarks.append(f"took {table.where(above[-1])} for the header")
        if not table.rows:
            raise ImgconvError(f"{table.name} has no rows.")
        if entry.split and table.header and "split" in named and table.headed("split") is None:
            table.add_column("split", entry.split)
        self.embedded, self.name_column = self._image_columns()
        if not self.embedded and table.rows[-1].is_total() and not self.paths.has(self._path(table.rows[-1])):
            listing.remarks.append(f"took {table.where(table.rows.pop())} for a total, not an image")
        self.columns = Columns(table, options, self._label_column())

    def _is_data(self, row: Row) -> bool:
        return any(without_suffix(cell) != cell or self.paths.has(cell) for cell in row.cells)

    def _image_columns(self) -> tuple[Embedded | None, int | None]:
        """The column that holds the images, if one does, and the column of their paths."""
        table, given = self.table, self.options.name_column
        named = None if given is None else table.column("--name-column", given)
        if not table.embedded:
            return None, self._path_column() if named is None else named
        held = [named] if named in table.embedded else list(table.embedded)
        held = [column for column in held if table.heading(column).casefold() in NAME_HEADINGS] or held
        if len(held) > 1:
            choices = listed(list(map(table.heading, held)))
            raise UsageError(f"{table.name} has images in the columns {choices}. Choose one with --name-column.")
        likely = [named] if named is not None else [held[0], *map(table.headed, _PATH_HEADINGS)]
        filled = (column for column in likely if column is not None and any(row.cell(column) for row in table.rows))
        return table.embedded[held[0] or 0], next(filled, None)

    def _path_column(self) -> int:
        table, top = self.table, self.table.rows[:TOP]
        columns = range(table.width)
        usual = [column for column in map(table.headed, NAME_HEADINGS) if column is not None]
        found = [c for c in columns if any(self.paths.has(_slashed(row.cell(c))) for row in top)]
        files = [c for c in columns if any(without_suffix(row.cell(c)) != row.cell(c) for row in top)]
        likely = [column for column in found if column in files] or files or found or usual[:1]
        likely = [column for column in usual if column in likely][:1] or likely
        if len(likely) != 1 and table.width > 1:
            raise UsageError(
                f"it is not evident which column of {table.name} names the images. "
                f"It has {table.describe()}. Choose one with --name-column."
            )
        return likely[0] if likely else 0

    def _label_column(self) -> int | None:
        table, options = self.table, self.options
        if options.label_column is not None:
            return table.column("--label-column", options.label_column)
        evident = evident_label(table, [] if self.name_column is None else [self.name_column])
        if options.multi and evident is None:
            raise UsageError(f"--multi needs --label-column. {table.name} has {table.describe()}.")
        if evident is not None and not options.multi and not options.targets and self.listing.options.labels is None:
            note = f"the table's labels are not used; add --label-column {table.heading(evident)} for them"
            self.listing.remarks += [] if note in self.listing.remarks else [note]
        return evident if options.multi else None

    def _path(self, row: Row) -> str:
        return "" if self.name_column is None else _slashed(row.cell(self.name_column))

    def sources(self) -> Iterator[Source]:
        """Each is named by its path, which may be empty or repeated."""
        embedded, wanted, missing = self.embedded, 0, []
        splits = self.table.headed("split") if self.listing.options.splits else None
        own_split = self.entry.split
        if embedded and self.listing.options.splits:
            own_split = own_split or _saved_split(self.entry.path)
        for row in self.table.rows:
            path, cells = self._path(row), self.columns.cells(row)
            split = own_split if splits is None else row.cell(splits) or None
            if split and (set(split) & set("/\\:") or not split.strip(".")):
                raise ImgconvError(f"{cells.where}: the split {split!r} cannot be part of a file's name.")
            source = Source(remote.shown(path) if "://" in path else path, cells=cells, split=split)
            if embedded and row.line not in embedded.absent:
                member = Member(self.entry.path, embedded.reader, row.line, part=embedded.part)
                source = source._replace(member=member, file=cells.where)
            elif cells.kept:
                source = self._located(source, path, row)
                missing += [path] if source.problem else []
            wanted += cells.kept
            yield source
        if missing and len(missing) == wanted:
            example = next(filter(None, missing), "")
            better = self.paths.better_root(example)
            raise ImgconvError(
                f"{self.table.name} names {counted(wanted, 'image')}, such as {remote.shown(example)!r}, but none is "
                f"in {remote.shown(self.paths.root or os.curdir)}. "
                + (f"Add --root {better}." if better else "Give their folder with --root, or use --name-column.")
            )

    def _located(self, source: Source, path: str, row: Row) -> Source:
        """The reason has only the table's own name, since a manifest may keep it."""
        place = f"{self.table.unit} {row.line} of {posixpath.basename(self.entry.name)}"
        if not path:
            return source._replace(file=self.table.where(row), data=b"", problem=f"{place} names no image.")
        try:
            return source._replace(file=self.paths.find(path))
        except ImageError as error:
            return source._replace(file=inside(self.paths.root, path), problem=f"{place} names it, but {error}")


def _saved_split(path: str) -> str:
    """The split that `save_to_disk` recorded. To `datasets`, data that names none is `train`."""
    state = remote.locate(path).with_name("state.json")
    document = read_json(state) if state.is_file() else None
    found = re.match(r"\w+", str(document.get("_split") or "")) if isinstance(document, dict) else None
    return found[0] if found else "train"


def _slashed(cell: str) -> str:
    return cell if remote.is_url(cell) else cell.replace("\\", "/").removeprefix("./")
