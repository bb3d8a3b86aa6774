"""`--dry-run`: one file of each kind is decoded, and the others' shapes are taken from their headers."""

from contextlib import closing

from imgconv.codecs.pages import check_size
from imgconv.pipeline.decoding import Admit, Decoder, admit_all
from imgconv.pipeline.samples import Item, Sample, blank_like


class HeaderReader:
    is_portable = False

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self._by_kind: dict[object, list[Sample]] = {}

    def samples(self, item: Item, losses: dict[str, int], admit: Admit = admit_all) -> list[Sample]:
        kind = self._kind(item, admit)
        blanks = self._by_kind.get(kind)
        if blanks is None:
            blanks = [
                Sample({name: blank_like(array) for name, array in arrays.items()}, key)
                for arrays, key in self.decoder.samples(item, {}, admit)
            ]
            if kind:
                self._by_kind[kind] = blanks
        return blanks

    def _kind(self, item: Item, admit: Admit) -> object:
        """What decides the shapes of a file's samples, or None where its header does not."""
        recipe = self.decoder.recipe
        if self.decoder.followers or "native" in (recipe.color, recipe.dtype):
            return None
        with closing(item.source.open(admit)) as file:
            is_cut = recipe.region or recipe.patch or recipe.level
            if not is_cut:
                check_size(file, self.decoder.wanted.max_pixels)
            size = None if recipe.fixed_size and not is_cut else (file.width, file.height)
            return (file.format, file.mode, file.pixel_bytes, file.orientation, size) if file.pages == 1 else None
