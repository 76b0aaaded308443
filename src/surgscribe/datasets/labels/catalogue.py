"""The public benchmarks: their classes, frame numbering and standard splits."""

from collections.abc import Iterable

from surgscribe.datasets import cholect50
from surgscribe.datasets.labels.label_set import Dataset, Numbering
from surgscribe.scoring.workflow import Task


def _names(pattern: str, numbers: Iterable[int]) -> list[str]:
    return [pattern.format(number) for number in numbers]


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


CHOLEC80 = Dataset(
    "Cholec80",
    "laparoscopic cholecystectomy",
    labels=Numbering(0, 25),
    images=Numbering(1, 1),
    splits={"train": _names("video{:02}", range(1, 41)), "test": _names("video{}", range(41, 81))},
)
CHOLEC80_PHASE = Task(
    "phase",
    _words("""Preparation CalotTriangleDissection ClippingCutting GallbladderDissection
    GallbladderPackaging CleaningCoagulation GallbladderRetraction"""),
)
CHOLEC80_TOOL = Task(
    "tool", _words("Grasper Bipolar Hook Scissors Clipper Irrigator SpecimenBag"), multi_label=True
)

AUTOLAPARO = Dataset(
    "AutoLaparo",
    "laparoscopic hysterectomy",
    labels=Numbering(1, 1),
    images=Numbering(1, 1),
    first_class=1,
    splits={
        "train": _names("{:02}", range(1, 11)),
        "val": _names("{}", range(11, 15)),
        "test": _names("{}", range(15, 22)),
    },
)
AUTOLAPARO_PHASE = Task(
    "phase",
    (
        "Preparation",
        "Dividing Ligament and Peritoneum",
        "Dividing Uterine Vessels and Ligament",
        "Transecting the Vagina",
        "Specimen Removal",
        "Suturing",
        "Washing",
    ),
)

GRASP = Dataset(
    "GraSP",
    "robotic prostatectomy",
    folders=("GraSP_1fps/frames", "frames", "videos"),
    splits={
        "train": _names("CASE{:03}", (1, 2, 3, 4, 7, 14, 15, 21)),
        "test": _names("CASE{:03}", (41, 47, 50, 51, 53)),
    },
)

SAR_RARP50 = Dataset(
    "SAR-RARP50",
    "robotic prostatectomy",
    labels=Numbering(0, 60),
    images=Numbering(0, 60),
    fps=10,
    folders=("train1", "train2", "train", "test"),
    splits={
        "train": [
            f"video_{number:02}{part}"
            for number in range(1, 41)
            for part in (("_1", "_2") if number in (11, 15, 17, 29) else ("",))
        ],
        "test": _names("video_{}", range(41, 51)),
    },
)
SAR_RARP50_ACTION = Task(
    "action",
    (
        "Other",
        "Picking up the needle",
        "Positioning the needle tip",
        "Pushing the needle through the tissue",
        "Pulling the needle out of the tissue",
        "Tying a knot",
        "Cutting the suture",
        "Returning or dropping the needle",
    ),
)

CHOLECT50 = Dataset(
    "CholecT50", CHOLEC80.procedure, folders=("videos", "data"), splits=cholect50.SPLITS
)
_TARGETS = _words("""gallbladder cystic_plate cystic_duct cystic_artery cystic_pedicle blood_vessel
    fluid abdominal_wall_cavity liver adhesion omentum peritoneum gut specimen_bag null_target""")
_INSTRUMENTS = _words("grasper bipolar hook scissors clipper irrigator")
_VERBS = _words("grasp retract dissect coagulate clip cut aspirate irrigate pack null_verb")
# The text layout does not name its columns. In class order, each pair with its targets' numbers:
_TARGETS_OF = {
    "grasper,dissect": (1, 0, 10),
    "grasper,grasp": (3, 2, 4, 1, 0, 12, 8, 10, 11, 13),
    "grasper,pack": (0,),
    "grasper,retract": (2, 4, 1, 0, 12, 8, 10, 11),
    "bipolar,coagulate": (7, 5, 3, 2, 4, 1, 0, 8, 10, 11),
    "bipolar,dissect": (9, 3, 2, 1, 0, 10),
    "bipolar,grasp": (1, 8, 13),
    "bipolar,retract": (2, 4, 0, 8, 10),
    "hook,coagulate": (5, 3, 2, 4, 1, 0, 8, 10),
    "hook,cut": (5, 11),
    "hook,dissect": (5, 3, 2, 1, 0, 10, 11),
    "hook,retract": (0, 8),
    "scissors,coagulate": (10,),
    "scissors,cut": (9, 5, 3, 2, 1, 8, 10, 11),
    "scissors,dissect": (1, 0, 10),
    "clipper,clip": (5, 3, 2, 4, 1),
    "irrigator,aspirate": (6,),
    "irrigator,dissect": (2, 4, 1, 0, 10),
    "irrigator,irrigate": (7, 4, 8),
    "irrigator,retract": (0, 8, 10),
} | {f"{instrument},null_verb": (14,) for instrument in _INSTRUMENTS}
_TRIPLETS = tuple(f"{pair},{_TARGETS[n]}" for pair, targets in _TARGETS_OF.items() for n in targets)
CHOLECT50_TASKS = {
    name: Task(name, classes, multi_label=True)
    for name, classes in (
        ("triplet", _TRIPLETS),
        ("instrument", _INSTRUMENTS),
        ("verb", _VERBS),
        ("target", _TARGETS),
    )
}

MULTIBYPASS140 = Dataset(
    "MultiBypass140",
    "laparoscopic gastric bypass",
    labels=Numbering(1, 1),
    images=Numbering(1, 1),
    folders=tuple(
        f"{parent}{centre}Bypass70/{kind}"
        for parent in ("", "datasets/MultiBypass140/")
        for centre in ("Bern", "Stras")
        for kind in ("videos", "frames")
    ),
)
MULTIBYPASS140_TASKS = {
    "phase": Task(
        "phase",
        _words("""preparation gastric_pouch_creation omentum_division gastrojejunal_anastomosis
        anastomosis_test jejunal_separation closure_petersen_space jejunojejunal_anastomosis
        closure_mesenteric_defect cleaning_coagulation disassembling other_intervention"""),
    ),
    "step": Task(
        "step",
        tuple(
            f"s{number}_{name}"
            for number, name in enumerate(
                _words("""null_step cavity_exploration trocar_placement retractor_placement
                crura_dissection his_angle_dissection horizontal_stapling retrogastric_dissection
                vertical_stapling gastric_remnant_reinforcement gastric_pouch_reinforcement
                gastric_opening omental_lifting omental_section adhesiolysis
                treitz_angle_identification biliary_limb_measurement jejunum_opening
                gastrojejunal_stapling gastrojejunal_defect_closing mesenteric_opening
                jejunal_section gastric_tube_placement jejunal_clamping ink_injection
                visual_assessment gastrojejunal_anastomosis_reinforcement petersen_space_exposure
                petersen_space_closing biliary_limb_opening alimentary_limb_measurement
                alimentary_limb_opening jejunojejunal_stapling jejunojejunal_defect_closing
                jejunojejunal_anastomosis_reinforcement staple_line_reinforcement
                mesenteric_defect_exposure mesenteric_defect_closing anastomosis_fixation
                coagulation irrigation_aspiration parietal_closure trocar_removal calibration
                drainage_insertion specimen_retrieval""")
            )
        ),
    ),
}
