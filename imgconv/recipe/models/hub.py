"""A model's config files from the Hugging Face Hub, through huggingface_hub and its cache."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imgconv.core.errors import ImgconvError, UsageError
from imgconv.core.extras import require

PREFIX = "hf:"


def could_be_model(name: str) -> bool:
    """Whether a path that does not exist looks like OWNER/NAME."""
    return bool(re.fullmatch(r"\w[\w-]*/[\w.-]+", name)) and not name.endswith(".json")


def download(address: str, files: Sequence[str]) -> Path:
    """A folder with those of the files that `hf:OWNER/NAME[@REVISION]` has. The cache serves when the Hub cannot."""
    hub = require("huggingface_hub", "hub", f"reading {address}")
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options["disable"] = True
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    model, _, revision = address.removeprefix(PREFIX).partition("@")
    try:
        return Path(
            hub.snapshot_download(model, revision=revision or None, allow_patterns=list(files), tqdm_class=Silent)
        )
    except errors.HFValidationError as error:
        raise UsageError(
            f"{address} is not a model's name. Write {PREFIX}OWNER/NAME or {PREFIX}OWNER/NAME@REVISION."
        ) from error
    except errors.GatedRepoError as error:
        raise ImgconvError(f"{address} is gated. Accept its terms on the Hub, then run `hf auth login`.") from error
    except errors.RevisionNotFoundError as error:
        raise ImgconvError(f"{address}: the model has no revision {revision!r}.") from error
    except errors.RepositoryNotFoundError as error:
        raise ImgconvError(
            f"{address}: the Hub has no such model. Check its name or, for a private one, run `hf auth login`."
        ) from error
    except Exception as error:  # its HTTP library, and so the errors' types, differ between versions
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ImgconvError(
            f"{address} is not in the cache, and the Hub did not give it ({cause:.200}). "
            "Check its name and the network, or give a folder that holds its config."
        ) from error
