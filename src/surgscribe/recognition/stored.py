"""What saved probes and saved results share: a folder that is marked by one JSON document."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_text
from surgscribe.core.writing import refuse_foreign_folder, refuse_overwrite

if TYPE_CHECKING:
    from pydantic import BaseModel

Document = TypeVar("Document", bound="BaseModel")

RESULT_FILE = "result.json"
PROBE_FILE = "probe.json"


def check_folder(folder: Path, marker: str, force: bool) -> None:
    """Stop before the work if what it makes could not be saved there."""
    refuse_foreign_folder(folder, marker)
    refuse_overwrite(folder, force)


def read_document(path: Path, model: type[Document], kind: str, remedy: str) -> Document:
    from pydantic import ValidationError

    try:
        return model.model_validate_json(read_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its content"
        raise SurgscribeError(
            f"{path} is not {kind} of this version ({where}: {fault['msg']}). {remedy}"
        ) from error
