"""``python -m custom_components.cli``, which is how ``torchrun`` starts the command."""

from . import run

raise SystemExit(run())
