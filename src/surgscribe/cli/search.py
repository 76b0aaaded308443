import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Force

Name = Annotated[str | None, typer.Option(help="A class name, or a synonym.", metavar="NAME")]


def run(
    folder: Annotated[Path, typer.Argument(help="The folder that `describe --out` wrote.")],
    query: Annotated[
        list[str] | None, typer.Argument(help='Words, such as "clipping the cystic duct".')
    ] = None,
    instrument: Name = None,
    action: Name = None,
    target: Name = None,
    phase: Name = None,
    recording: Annotated[
        str | None, typer.Option(help="Search only this recording.", metavar="NAME")
    ] = None,
    like: Annotated[
        str | None, typer.Option(help="Rank by likeness to a moment.", metavar="NAME@12:30")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most hits to give.")] = 20,
    clips: Annotated[Path | None, typer.Option(help="Cut the hits out into this folder.")] = None,
    padding: Annotated[float, typer.Option(help="Seconds to add to each side of a clip.")] = 0.0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Find moments in described recordings, by words, by class or by likeness."""
    from surgscribe.review.library import Library, Request

    words = " ".join(query or [])
    request = Request(words, instrument, action, target, phase, recording, like, limit)
    results = Library(folder).find(request)
    written = []
    if clips:
        from surgscribe.review.clips import cut_clips

        written = cut_clips(results.hits, clips, padding=padding, force=force)
    if as_json:
        content = results.to_dict()
        for hit, path in zip(content["hits"], written, strict=False):
            hit["clip"] = str(path)
        print(json.dumps(content))
        return
    from surgscribe.review.library.table import print_results

    print_results(results)
    if written:
        print(f"Wrote {len(written)} clip{'s' * (len(written) > 1)} to {clips}.")
