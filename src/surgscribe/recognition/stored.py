"""What saved probes and saved results share: a folder that is marked by one JSON document."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_text

if TYPE_CHECKING:
    from pydantic import BaseModel

Document = TypeVar("Document", bound="BaseModel")

RESULT_FILE = "result.json"
PROBE_FILE = "probe.json"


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
