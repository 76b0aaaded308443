import json

from surgscribe.cli.options import AsJson, Data, Features, Vocabulary


def run(
    data: Data, vocabulary: Vocabulary = None, features: Features = None, as_json: AsJson = False
) -> None:
    """Say what a data set holds, what is missing and what looks wrong."""
    from surgscribe.studies.inspection import inspect

    inspection = inspect(data, vocabulary=vocabulary, features=features)
    print(json.dumps(inspection.to_dict()) if as_json else inspection)
