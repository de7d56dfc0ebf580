"""Compare two sets of detections of the same scans: paired differences, both curves, and what only one found."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .score import DETECTIONS, add_scoring, scoring_settings

EXAMPLE = "nodules compare results tuned --annotations annotations.csv --out compared"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=Path, metavar="FIRST", help=DETECTIONS)
    add("second", type=Path, metavar="SECOND", help="the same; each difference is the second less the first")
    add_scoring(parser, "from which score up a mark counts: once for both, or twice (default: each run's own)")
    add("--shared-scans", action="store_true", help="leave out the scans that either did not search, or failed on")


def run(options: Namespace) -> None:
    from ..labels.score_tables import frocs_of_submissions
    from ..labels.submissions import Submission, thresholds_of
    from ..outputs.score_texts import describe_comparison
    from ..outputs.scores import COMPARISON_FILES, write_comparison

    submissions = [Submission(options.first), Submission(options.second)]
    frocs = frocs_of_submissions(submissions, **scoring_settings(options), shared_scans=options.shared_scans)
    thresholds = thresholds_of(submissions, frocs, options.threshold, options.false_positives)
    names = [submission.name for submission in submissions]
    print(describe_comparison(write_comparison(options.out, frocs, thresholds, names)))
    print(f"Wrote {', '.join(COMPARISON_FILES)} in {options.out}")
