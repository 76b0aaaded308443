import json

from surgscribe.cli.options import AsJson, DataSets, Features, Vocabulary


def run(
    data: DataSets,
    vocabulary: Vocabulary = None,
    features: Features = None,
    as_json: AsJson = False,
) -> None:
    """Say what data sets hold, how their classes match, and what is missing or looks wrong."""
    from surgscribe.studies.inspection import inspect

    inspection = inspect(data, vocabulary=vocabulary, features=features)
    print(json.dumps(inspection.to_dict()) if as_json else inspection)
