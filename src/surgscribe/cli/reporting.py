"""How the commands that recognise classes end."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surgscribe.recognition.results import Result


def report(result: "Result", out: Path | None, force: bool, per_class: bool, as_json: bool) -> None:
    if out:
        result.save(out, force)
    print(
        json.dumps(result.to_dict()) if as_json else "\n\n".join(map(str, result.tables(per_class)))
    )
