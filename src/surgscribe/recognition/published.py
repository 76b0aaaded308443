"""SurgLaVi's published figures, quoted in percent (Perez et al. 2025, arXiv:2509.10555).

They come from the README and the linear-probing figure of github.com/aperezr20/SurgLaVi.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

SOURCE = "Perez et al. 2025 (SurgLaVi)"

_ZERO_SHOT_TASKS = (
    ("Cholec80", "phase"),
    ("AutoLaparo", "phase"),
    ("StrasBypass70", "phase"),
    ("BernBypass70", "phase"),
    ("GraSP", "phase"),
    ("GraSP", "step"),
    ("SAR-RARP50", "action"),
    ("CholecT50", "triplet"),
    ("Cholec80", "tool"),
    ("GraSP", "instrument"),
)
# Accuracy/F1, or mAP.
_ZERO_SHOT = {
    "CLIP": "27.81/8.42 8.02/4.79 18.52/3.51 20.73/4.17 9.93/2.06 3.85/0.83 28.80/6.28 "
    "2.50 18.44 36.00",
    "MedSigLIP": "40.94/18.74 26.54/10.17 20.15/5.54 30.73/6.14 12.88/4.84 11.53/1.86 5.49/3.17 "
    "2.98 17.92 37.18",
    "SurgVLP": "49.02/32.46 10.02/7.19 26.08/19.18 30.46/17.48 11.79/6.07 6.02/3.22 17.91/7.03 "
    "3.04 31.19 36.93",
    "HecVL": "47.50/23.89 38.72/25.81 28.59/23.91 32.09/18.58 10.99/6.46 1.96/0.56 4.67/3.03 "
    "3.63 25.11 36.75",
    "PeskaVLP": "51.43/39.39 34.94/28.41 29.42/19.64 31.48/17.47 13.85/9.86 3.65/2.47 5.18/2.68 "
    "4.49 38.88 41.05",
    "SurgCLIP-beta": "57.98/39.42 55.72/45.95 31.24/26.05 18.30/15.06 34.77/27.98 14.15/11.14 "
    "13.94/7.62 4.17 36.77 43.06",
    "SurgCLIP": "61.29/50.53 69.14/56.37 32.37/30.78 23.90/19.68 41.49/34.94 26.28/16.53 "
    "17.42/7.76 5.28 40.80 45.97",
}
_PROBE_TASKS = (
    ("AutoLaparo", "phase"),
    ("Cholec80", "phase"),
    ("GraSP", "phase"),
    ("GraSP", "step"),
)
# F1 with 10/50/100% of the training videos.
_PROBE = {
    "CLIP": "30.9/43.3/50.1 40.5/59.2/63.8 23.1/36.8/39.8 10.5/18.9/22.1",
    "PeskaVLP": "46.2/56.5/59.4 61.3/69.8/71.2 28.2/39.5/45.2 16.5/22.8/27.3",
    "SurgCLIP-beta": "56.2/70.4/71.0 70.2/77.4/79.6 43.3/55.4/58.9 23.9/33.6/35.5",
}


class Quoted(NamedTuple):
    model: str
    method: str
    percent: int | None
    dataset: str
    task: str
    metrics: dict[str, float]
    """From 0 to 1. The published F1 follows the rule of `f1_all_classes`."""


def published_figures() -> Iterator[Quoted]:
    for model, row in _ZERO_SHOT.items():
        for place, values in zip(_ZERO_SHOT_TASKS, _cells(row), strict=True):
            names = ("accuracy", "f1_all_classes") if len(values) == 2 else ("map",)
            yield Quoted(model, "zero-shot", None, *place, dict(zip(names, values, strict=True)))
    for model, row in _PROBE.items():
        for place, values in zip(_PROBE_TASKS, _cells(row), strict=True):
            for percent, f1 in zip((10, 50, 100), values, strict=True):
                yield Quoted(model, "probe", percent, *place, {"f1_all_classes": f1})


def known_zero_shot_accuracy(encoder: str) -> str:
    """For a reader of zero-shot phases, who must know how little to trust them."""
    name = encoder.casefold()
    if name.partition(":")[0] == "surgclip":
        accuracies = sorted(
            100 * quoted.metrics["accuracy"]
            for quoted in published_figures()
            if (quoted.model, quoted.method, quoted.task) == ("SurgCLIP-beta", "zero-shot", "phase")
        )
        return (
            f"Zero-shot: the released SurgCLIP names the right phase in {accuracies[0]:.0f}% to "
            f"{accuracies[-1]:.0f}% of frames, by data set, with its authors' prompts (quoted "
            f"from {SOURCE}). Other weights and prompts may do worse."
        )
    if re.search(r"(^|[/:])(siglip|clip-vit)", name):
        return (
            "Zero-shot with a general-purpose encoder, which is at chance on surgery: SigLIP "
            "named the right phase in at most 25% of the frames of four CholecT50 videos, where "
            "always answering the same gets 28%. Do not rely on these phases."
        )
    return (
        "Zero-shot: this encoder's accuracy is not known, and a general-purpose one is at chance "
        "on surgery. Measure it with `surgscribe zero-shot` before you rely on these phases."
    )


def _cells(row: str) -> list[list[float]]:
    return [[round(float(value) / 100, 4) for value in cell.split("/")] for cell in row.split()]
