"""How often `nodules propose` boxes the reported nodule, what each term of a label is worth, and whether the
posterior is calibrated. See docs/experiments.md.

The `validation` cubes are placed in the `validation` scans, four to a copy, and each copy gets many simulated reports.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from placed_cubes import place_cube
from real_data import cube_rows, row_nodule, scan_items, with_parts
from scan_conditions import CONDITIONS, Condition
from scoring import markdown
from simulated_reports import Finding, readings_by_cube, reported_among, simulated_label

from custom_components.anatomy import Lungs
from custom_components.bundle.launching import launch
from custom_components.bundle_files import WEAK_EM_BUNDLE, bundle_folder
from custom_components.deepem import EStep
from custom_components.deepem.likelihoods import choose_map
from custom_components.deepem.proposing import LIKELY_FROM
from custom_components.geometry import Array, Nodules, spacing_mm
from custom_components.geometry.frames import values_at
from custom_components.io import Scan, read_scan
from custom_components.tables.datalists import item_nodules
from custom_components.weak_labels import WeakLabel

CUBES_PER_SCAN = 4
REPORTS_PER_SCAN = 30
POSTERIOR_BINS = (0.0, 0.2, 0.5, 0.8, 0.95, 1.01)
WRONG_LABEL_ODDS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True)
class Report:
    labels: list[WeakLabel]
    nodules: Nodules  # that they were written of


@dataclass(frozen=True)
class Case:
    scan: Scan
    lungs: Lungs
    proposals: Nodules
    reports: list[Report]


def cases(e_step: EStep, data: Path, part: str, condition: Condition) -> Iterator[Case]:
    rows = [row for row in with_parts(cube_rows(data, "validation")) if row["part"] == part]
    rows = [rows[number] for number in np.random.default_rng(0).permutation(len(rows))]
    readings = readings_by_cube(data)
    lobe_maps = np.load(data / "lobes.npz")["lobes"]
    items = scan_items(data, "validation")
    hosts = [read_scan(item["image"], item["seriesuid"]) for item in items]
    lungs = list(map(e_step.detector.find_lungs, hosts))
    for number, first in enumerate(range(0, len(rows), CUBES_PER_SCAN)):
        rng = np.random.default_rng(number)
        host = number % len(hosts)
        scan = Scan(hosts[host].hu.copy(order="F"), hosts[host].affine)
        taken = item_nodules(items[host], "box")
        findings = []
        for row in rows[first : first + CUBES_PER_SCAN]:
            nodule = place_cube(
                scan, lungs[host], read_scan(data / "cubes" / row["image"]), row_nodule(row), taken, rng
            )
            taken = Nodules.join([taken, nodule])
            lobe_map = lobe_maps[rng.integers(len(lobe_maps))]
            place = lungs[host].locate(nodule.center_lps_mm).places[0]
            lobe = int(values_at(lobe_map, (place + 0.5) * lobe_map.shape - 0.5)) - 1
            findings.append(Finding(nodule, readings.get(row["cube"], []), spacing_mm(scan.affine)[2], lobe))
        reports = []
        for _ in range(REPORTS_PER_SCAN):
            reported = reported_among(findings, rng)
            labels = [simulated_label(finding, rng) for finding in reported]
            reports.append(Report(labels, Nodules.join(finding.nodule for finding in reported)))
        scan = condition(scan)
        seen_lungs = e_step.detector.find_lungs(scan)
        yield Case(scan, seen_lungs, e_step(scan, seen_lungs, [], whole_scan=True).proposals, reports)


def outcomes(e_step: EStep, studied: Sequence[Case], with_lobes: bool = True) -> Array:
    """For each label that has a candidate, its likeliest box's posterior, and whether that is a reported nodule."""
    rows: list[tuple[float, bool]] = []
    for case in studied:
        for report in case.reports:
            labels = [label if with_lobes else replace(label, lobes=()) for label in report.labels]
            expectation = e_step.explain(case.proposals, case.scan, case.lungs, labels)
            best = np.unique(np.nonzero(choose_map(expectation.evidence, 0.0, e_step.assign_jointly))[1])
            is_right = report.nodules.cover(case.proposals.center_lps_mm[best])
            rows += zip(expectation.posterior.sum(axis=0)[best].clip(max=1), is_right, strict=True)
    return np.reshape(rows, (-1, 2))


def summary_row(name: object, found: Array) -> list[object]:
    posterior, is_right = found.T
    boxed = posterior >= LIKELY_FROM
    brier = np.square(posterior - is_right).mean()
    return [name, int(is_right.sum()), int(is_right[boxed].sum()), int((1 - is_right[boxed]).sum()), f"{brier:.4f}"]


def calibration_table(found: Array) -> str:
    rows = []
    for low, high in pairwise(POSTERIOR_BINS):
        posterior, is_right = found[(found[:, 0] >= low) & (found[:, 0] < high)].T
        if len(posterior):
            rows.append(
                [f"{low:g} to {min(high, 1):g}", len(posterior), f"{posterior.mean():.2f}", f"{is_right.mean():.2f}"]
            )
    return markdown(["Posterior", "Boxes", "Mean posterior", "On a reported nodule"], rows)


def summarise(e_step: EStep, studied: Sequence[Case]) -> str:
    labels = sum(len(report.labels) for case in studied for report in case.reports)
    default = outcomes(e_step, studied)
    no_appearance = replace(e_step, size_likelihood=None, type_likelihood=None)
    paper = replace(no_appearance, posterior_from_odds=False, wrong_label_odds=0.0, assign_jointly=False)
    terms = {
        "The default": default,
        "Without the lobe": outcomes(e_step, studied, with_lobes=False),
        "Without the size and the type": outcomes(no_appearance, studied),
        "The slice alone": outcomes(no_appearance, studied, with_lobes=False),
        "The paper's Eq. 5": outcomes(paper, studied),
    }
    by_odds = {odds: outcomes(replace(e_step, wrong_label_odds=odds), studied) for odds in WRONG_LABEL_ODDS}
    columns = ["Likeliest box right", "Right boxes proposed", "Wrong boxes proposed", "Brier score"]
    return "\n".join(
        [
            f"{labels} labels of {len(studied)} scans\n",
            markdown(["E-step", *columns], [summary_row(*entry) for entry in terms.items()]),
            calibration_table(default),
            markdown(["wrong_label_odds", *columns], [summary_row(*entry) for entry in by_odds.items()]),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--condition", choices=CONDITIONS, default="as-scanned", help="simulate another scanner")
    parser.add_argument("--part", choices=["tuning", "reported"], default="tuning", help="which half of the cubes")
    options = parser.parse_args()
    workflow = launch(
        bundle_folder(WEAK_EM_BUNDLE), ["inference.json", "propose.json"], [], {"weights": options.weights}
    )
    e_step = workflow.parser.get_parsed_content("e_step")
    print(summarise(e_step, list(cases(e_step, options.data, options.part, CONDITIONS[options.condition]))))


if __name__ == "__main__":
    main()
