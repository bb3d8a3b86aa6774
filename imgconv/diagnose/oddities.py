"""What looks wrong in a tensor. Each rule gives a warning, or None."""

from typing import NamedTuple

import numpy as np

from imgconv.containers.frames import Frames
from imgconv.core.errors import counted, listed
from imgconv.core.page import is_float
from imgconv.diagnose.causes.cause import Normalisation
from imgconv.diagnose.inspection import ArrayInfo
from imgconv.diagnose.moments import Measured
from imgconv.recipe.presets import CLIP, HALVES, IMAGENET


class Evidence(NamedTuple):
    info: ArrayInfo
    frames: Frames
    measured: Measured
    normalisation: Normalisation | None

    @property
    def is_float_picture(self) -> bool:
        return is_float(self.frames.tensor.dtype) and self.info.layout is not None


def warnings_about(evidence: Evidence) -> list[str]:
    info = evidence.info
    if not evidence.frames.tensor.size:
        return ["it is empty"]
    warnings = [f"it has {info.nan:,} NaN and {info.inf:,} infinite values"] if info.nan or info.inf else []
    if info.max is None or evidence.frames.tensor.size - info.nan - info.inf == 1:
        return warnings
    if info.min == info.max:
        return [*warnings, "it is all zeros" if info.max == 0 else f"it is constant: every value is {info.max:g}"]
    return [*warnings, *filter(None, (rule(evidence) for rule in RULES))]


def constant_samples(evidence: Evidence) -> str | None:
    constant = np.flatnonzero(evidence.measured.constant).tolist()
    return f"{counted(len(constant), 'constant sample')}, all one value: {listed(constant)}" if constant else None


def duplicate_samples(evidence: Evidence) -> str | None:
    _, firsts, places = np.unique(evidence.measured.marks, return_index=True, return_inverse=True)
    originals = firsts[places]
    copies = np.flatnonzero((originals != np.arange(len(places))) & ~evidence.measured.constant).tolist()
    pairs = [f"{copy} = {originals[copy]}" for copy in copies]
    return f"{counted(len(copies), 'duplicate sample')}: {listed(pairs)}" if copies else None


def dead_channels(evidence: Evidence) -> str | None:
    info, frames = evidence.info, evidence.frames
    if frames.tensor.size == len(info.channels):  # a channel of one value cannot vary
        return None
    dead = [index for index, channel in enumerate(info.channels) if channel.min == channel.max]
    is_opaque = len(info.channels) == 4 and dead == [3] and info.channels[3].max == info.max
    return (
        f"{counted(len(dead), 'dead channel')}, constant throughout: {listed(dead)}" if dead and not is_opaque else None
    )


def divided_twice(evidence: Evidence) -> str | None:
    ends = [(own.min, own.max) for own in evidence.info.channels if own.min is not None and own.max is not None]
    if not ends or not evidence.is_float_picture:
        return None
    is_tiny = min(low for low, _ in ends) >= 0 and 0.1 / 255 < max(high for _, high in ends) <= 1.001 / 255
    # Standardised after that, every channel hugs its own black.
    is_all_black = len(ends) == 3 and all(-2.2 < low <= -0.99 and 0 < high - low < 0.02 for low, high in ends)
    warning = "the values span under 1/255 of the usual range: were they divided by 255 twice?"
    return warning if is_tiny or is_all_black else None


def never_divided(evidence: Evidence) -> str | None:
    """Undoing a mean and std that are meant for 0..1 gives 8-bit levels."""
    frames, told = evidence.frames, evidence.normalisation
    if not evidence.is_float_picture or frames.image.channels > 4:
        return None
    probe = frames.probe(0).astype(np.float64)
    known = [(told.mean, told.std)] if told else [(usual["mean"], usual["std"]) for usual in (IMAGENET, CLIP, HALVES)]
    for mean, std in known:
        if max(std) < 1 and {len(mean), len(std)} <= {1, len(probe)}:
            levels = probe * np.array(std)[:, None] + np.array(mean)[:, None]
            is_in_bytes = levels.min() > -0.2 and 16 < levels.max() < 255.2
            # A resize in floats leaves no whole levels, but only this mistake gets past 255.
            is_evident = (
                told or np.abs(levels - np.rint(levels)).max() < 0.02 or (probe.max() > 600 and probe.min() < 0)
            )
            if is_in_bytes and is_evident:
                return "the mean and std seem to have been applied to 0..255: was the division by 255 forgotten?"
    return None


RULES = (constant_samples, duplicate_samples, dead_channels, divided_twice, never_divided)
