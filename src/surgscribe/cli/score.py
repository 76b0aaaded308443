import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options


def run(
    predictions: Annotated[
        Path, typer.Argument(help="JSON Lines, JSON, CSV, or one caption a line.")
    ],
    references: Annotated[Path, typer.Argument(help=options.REFERENCES_HELP)],
    metrics: options.Metrics = None,
    split: options.ScoredSplit = None,
    vocabulary: options.Vocabulary = None,
    tokenizer: Annotated[str, typer.Option(help="coco, or none to split at spaces.")] = "coco",
    cider_corpus: Annotated[
        Path | None, typer.Option(help="Captions from which CIDEr-D learns which words are rare.")
    ] = None,
    out: options.TableOut = None,
    per_frame: Annotated[Path | None, typer.Option(help="Save each frame's scores.")] = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Score captions: BLEU, METEOR, ROUGE-L, CIDEr-D and the triplets they state."""
    from surgscribe.core.table import check_table_path
    from surgscribe.studies.score import score_files

    for path in filter(None, (out, per_frame)):
        check_table_path(path, force)
    scores = score_files(
        predictions,
        references,
        metrics,
        split=split,
        vocabulary=vocabulary,
        tokenizer=tokenizer,
        cider_corpus=cider_corpus,
    )
    if out:
        scores.table().save(out, force)
    if per_frame:
        scores.frame_table().save(per_frame, force)
    print(json.dumps(scores.to_dict()) if as_json else scores.table())
