"""The participant level: find the data, compute the regressors, and score each participant."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import pandas as pd

from compscore_core import LanguageModelRegressor, Regressor, Text, track
from compscore_core.cache import cache_key
from compscore_core.errors import CompscoreError, NothingMatchedError, UsageError, listed
from compscore_core.text import text_digest

from .dataset.index import Dataset
from .dataset.selection import check_labels
from .fmri.scans import fmri_files
from .fmri.study import FmriStudy
from .output.folder import Analysis
from .output.regressor_tables import record_of
from .output.updating import check_folder, update
from .requests import Requests
from .settings import GROUP_OPTIONS, Settings
from .study import Job, Study, Unit
from .writing import write_sidecar

log = logging.getLogger("compscore")


class _Failures(dict[Unit, CompscoreError]):
    """One participant's bad file does not stop the others, but the exit status says so."""

    @contextmanager
    def noting(self, unit: Unit) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except CompscoreError as error:
            self[unit] = error

    def raise_any(self) -> None:
        causes: dict[str, list[Unit]] = {}
        for unit, error in self.items():
            causes.setdefault(str(error), []).append(unit)
        lines = [f"{listed(units, 4)} not analysed. {cause}" for cause, units in causes.items()]
        if lines:
            raise type(next(iter(self.values())))("\n".join(lines))


def run_participant(bids_dir: Path, folder: Path, settings: Settings) -> None:
    requests = Requests(settings, folder)
    study = _find_study(bids_dir, settings)
    text, wanted = study.words.text, settings.participant_label
    check_labels(wanted, (unit.subject for unit in study.units), "--participant-label")
    units = [unit for unit in study.units if not wanted or unit.subject in wanted]
    names = settings.regressor or study.default_regressors
    baseline_names = (*study.default_baseline, *settings.baseline)
    tested, baseline = requests.create(names), requests.create(baseline_names)
    regressors = [r for k, r in enumerate(tested + baseline) if r not in (tested + baseline)[:k]]
    shared = study.settings | {
        "task": sorted({unit.task for unit in study.units}),
        "session_label": settings.session_label,
        "preset": settings.preset,
        "baseline": sorted({regressor.label or regressor.name for regressor in baseline}),
    }
    check_folder(folder, bids_dir, shared, settings.overwrite)
    log.info("Words: %d. Stimuli: %s.", len(text), listed(study.words.spans))
    log.info("Regressors: %s. Baseline: %s.", listed(names, 20), listed(baseline_names))

    if settings.regressors_only and not settings.dry_run:
        requests.compute(text, regressors)
        log.info("The regressors are in the cache, %s.", requests.cache.folder)
        return
    failures, jobs = _Failures(), {}
    for unit in track(units, "Checking files"):
        with failures.noting(unit):
            if settings.dry_run:
                click.echo("\n".join(study.describe(unit)))
            jobs[unit] = study.prepare(unit)
    if settings.dry_run:
        click.echo(_cost(regressors, text, requests, len(units)))
    elif jobs:
        computed = requests.compute(text, regressors)
        records = [
            record_of(columns) | {"Tested": regressor in tested, "Baseline": regressor in baseline}
            for regressor, columns in zip(regressors, computed, strict=True)
        ]
        record = _layout(study) | {"Settings": shared, "Regressors": records}
        record["Group"] = settings.given(*GROUP_OPTIONS)
        values = pd.concat([columns.table for columns in computed], axis=1)
        analysis = update(folder, record, study.words, values, settings.overwrite)
        for unit in failures:
            analysis.clear_participant(*unit)
        _run_jobs(jobs, analysis, failures)
    failures.raise_any()


def _find_study(bids_dir: Path, settings: Settings) -> Study:
    dataset = Dataset(bids_dir, settings.derivatives, not settings.skip_bids_validator)
    if files := fmri_files(dataset, settings.bids_filter_file):
        return FmriStudy(dataset, files, settings)
    filtered = f" that pass {settings.bids_filter_file}" if settings.bids_filter_file else ""
    raise NothingMatchedError(
        f"There are no recordings{filtered} in {listed(dataset.roots)}. Looked under sub-* for "
        "_bold.func.gii, _bold.dtseries.nii, _bold.nii[.gz] and _seg-<atlas>_timeseries.tsv. "
        f"Found: {listed(file.path.name for file in dataset.query({}))}."
    )


def _layout(study: Study) -> dict[str, object]:
    """The part of the folder's record that describes the dataset."""
    tasks = {
        task: {
            "Stimuli": study.stimuli(task),
            "Participants": [unit.subject for unit in study.units if unit.task == task],
        }
        for task in sorted({unit.task for unit in study.units})
    }
    return {
        "Datatype": study.datatype,
        "Text": text_digest(study.words.text),
        "Stimuli": {name: span.stop - span.start for name, span in study.words.spans.items()},
        "Tasks": tasks,
    }


def _run_jobs(jobs: dict[Unit, Job], analysis: Analysis, failures: _Failures) -> None:
    current = done = 0
    for unit, job in track(jobs.items(), "Participants"):
        stamp = {"Analysis": analysis.fingerprint, "Inputs": job.signature}
        if stamp.items() <= (analysis.receipt(*unit) or {}).items():
            current += 1
            continue
        analysis.clear_participant(*unit)
        with failures.noting(unit):
            write_sidecar(analysis.receipt_path(*unit), job.run(analysis) | stamp)
            done += 1
    log.info("Analysed %d; %d were up to date. Results are in %s.", done, current, analysis.folder)


def _cost(regressors: list[Regressor], text: Text, requests: Requests, n_units: int) -> str:
    lines = ["", "Cost:"]
    for regressor in regressors:
        if requests.cache.get(cache_key(regressor, text)) is not None:
            work = "cached"
        elif isinstance(regressor, LanguageModelRegressor):
            work = f"{len(text)} words through {regressor.model}, layers: {regressor.layers}"
        else:
            work = f"{len(text)} words"
        lines.append(f"  {regressor.label or regressor.name}: {work}")
    return "\n".join([*lines, f"  then each of these models for {n_units} participants and tasks"])
