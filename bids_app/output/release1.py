"""Inventories for a folder of release 1, which kept none.

A table or map counts as release 1's if it has exactly a name that release 1 gave, and a sidecar
that compscore stamped. A figure counts if one of compscore's reports shows it.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from compscore_core.columns import file_label
from compscore_core.files import own_sidecar, sidecar_path

from .analysis import REPORT_MARK, Analysis
from .inventory import Inventory
from .layout import ParticipantTask, ResultPaths

_ENDINGS = re.compile(
    r"(scores|lags|correlations|clusters|desc-clean_measures)\.tsv"
    r"|desc-clean_(recording\.npz|receipt\.json)"
    r"|desc-(gao2024_table2|gao2024_layers|wang2024_table2)\.tsv"
    r"|desc-wang2024_figure[23]\.(tsv|png|pdf)"
    r"|(hemi-[LR]_)?space-[A-Za-z0-9+]+_(desc-(rotation|signflip|gao2024)_)?"
    r"contrast-(?P<model>[A-Za-z0-9]+)_stat-(?P<statistic>[A-Za-z0-9]+)"
    r"_statmap\.(func\.gii|dscalar\.nii|nii\.gz)"
)


def take_inventory(analysis: Analysis) -> None:
    """List the files that release 1 wrote, unless that has been done. No result is changed."""
    layout = analysis.layout
    if analysis.record.words or layout.regressor_inventory.exists():
        return
    for task in analysis.record.tasks:
        _list_results(layout.group(task), layout.group_report)
        for subject in layout.subjects():
            paths = layout.participant(ParticipantTask(subject, task))
            _list_results(paths, layout.participant_report(subject))
    for task, own in analysis.record.tasks.items():
        for table in (layout.regressors(task, stimulus) for stimulus in own.stimuli):
            if table.is_file() and own_sidecar(table):
                Inventory(layout.regressor_inventory).add(table)
                Inventory(layout.regressor_inventory).add(sidecar_path(table))


def _list_results(paths: ResultPaths, report: Path) -> None:
    for file in {*_tables_and_maps(paths), *_figures(paths, report)}:
        if file.is_file():
            Inventory(paths.inventory).add(file)


def _tables_and_maps(paths: ResultPaths) -> Iterator[Path]:
    for file in paths.folder.glob(f"{paths.stem}_*"):
        match = _ENDINGS.fullmatch(file.name.removeprefix(f"{paths.stem}_"))
        if match and (sidecar := own_sidecar(file)):
            mapped = tuple(file_label(str(sidecar.get(key))) for key in ("Model", "Statistic"))
            if match.group("model", "statistic") in [(None, None), mapped]:
                yield from (file, sidecar_path(file))


def _figures(paths: ResultPaths, report: Path) -> Iterator[Path]:
    page = report.read_bytes() if report.is_file() else b""
    if REPORT_MARK in page:
        for name, has_pdf in re.findall(rb"<code>[^<]*figures/([^</]+\.png)(, \.pdf)?<", page):
            figure = paths.figures / html.unescape(name.decode())
            if figure.name.startswith(f"{paths.stem}_"):
                yield from [figure, figure.with_suffix(".pdf")] if has_pdf else [figure]
