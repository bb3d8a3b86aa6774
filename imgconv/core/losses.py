"""What a conversion changed or dropped, counted by kind so that the summary has one line for each."""

from dataclasses import dataclass, field

from imgconv.core.errors import counted

_SENTENCES = {
    "rotated": ("image", "rotated {} upright ({}); --no-orient keeps the stored orientation"),
    "alpha": ("image", "dropped the transparency of {} ({}); use --background COLOR or --color rgba"),
    "pages": ("file", "read only the first page of {} ({}); --pages all reads every page"),
    "axes": ("file", "{} with ImageJ or OME axes ({}); --pages axes follows them"),
    "series": ("file", "read only the first series of {} ({}); --pages all reads every page"),
    "channels": ("image", "left out the extra channels of {} ({}); --color native keeps them"),
    "layers": ("image", "read only the colour and alpha channels of {} ({})"),
    "masks": ("mask", "took {} with no orientation tag to be upright already, unlike the image ({})"),
    "depth": ("image", "reduced the bit depth of {} ({}); a wider --dtype keeps it"),
    "numbers": ("image", "kept the stored numbers of {} ({}); --input-range A:B sets black and white"),
    "clipped": ("value", "clipped {} outside --input-range ({})"),
    "saturated": ("value", "saturated {} that --dtype cannot hold ({})"),
    "nan": ("NaN", "wrote {} as zero, since --dtype is an integer type ({})"),
    "nonfinite": ("NaN or infinite value", "kept {} ({})"),
}


@dataclass
class Losses:
    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, found: dict[str, int], name: str) -> None:
        for kind, count in found.items():
            self.counts[kind] = self.counts.get(kind, 0) + count
            self.examples.setdefault(kind, name)

    def merge(self, other: "Losses") -> None:
        for kind, count in other.counts.items():
            self.add({kind: count}, other.examples[kind])

    def sentences(self) -> list[str]:
        lines = []
        for kind, (noun, sentence) in _SENTENCES.items():
            if count := self.counts.get(kind):
                lead = "" if count == 1 else "first: "
                lines.append(sentence.format(counted(count, noun), lead + self.examples[kind]))
        return lines
