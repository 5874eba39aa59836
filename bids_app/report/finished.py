"""Which tasks have group results that still describe the folder's analysis."""

from ..output.folder import Analysis
from .results import Results


def group_results(analysis: Analysis) -> dict[str, Results]:
    found = {}
    for task in analysis.record["Tasks"]:
        results = Results(analysis.group_path(task, ""))
        if not results.path("scores.json").exists():
            continue
        receipt = analysis.receipt(results.sidecar["Participants"][0], task)
        if receipt and results.sidecar["Analysis"] == analysis.fingerprint:
            found[task] = Results(results.stem, receipt.get("Locations"))
    return found
