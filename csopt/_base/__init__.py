"""What every layer needs: errors, notes, files, settings, records and the registry."""

from csopt._base import limits
from csopt._base.encoding import guess_encoding
from csopt._base.errors import CsoptError, CsoptWarning, RunError, choices_hint, listing
from csopt._base.files import cannot_write, replacing, write_text
from csopt._base.messages import STAGES, TRIALS, respelled, respelling, showing, warn
from csopt._base.moved import forward_moved_modules
from csopt._base.notes import Note, Notes, shortened
from csopt._base.records import Candidate, Part, Scale, Scores, TrialRecord
from csopt._base.registry import ENTRY_POINTS, GROUPS, component, installed
from csopt._base.secrets import redact
from csopt._base.spec import (
    BaselineSpec,
    ComponentSpec,
    CostsSpec,
    DatasetSpec,
    DecideSpec,
    ReportSpec,
    RunSpec,
    SearchSpec,
    TaskSpec,
    TrackingSpec,
    is_number,
)
from csopt._base.version import VERSION
from csopt._base.wording import amount, counted, decimals_for, printable

__all__ = [
    "ENTRY_POINTS",
    "GROUPS",
    "STAGES",
    "TRIALS",
    "VERSION",
    "BaselineSpec",
    "Candidate",
    "ComponentSpec",
    "CostsSpec",
    "CsoptError",
    "CsoptWarning",
    "DatasetSpec",
    "DecideSpec",
    "Note",
    "Notes",
    "Part",
    "ReportSpec",
    "RunError",
    "RunSpec",
    "Scale",
    "Scores",
    "SearchSpec",
    "TaskSpec",
    "TrackingSpec",
    "TrialRecord",
    "amount",
    "cannot_write",
    "choices_hint",
    "component",
    "counted",
    "decimals_for",
    "forward_moved_modules",
    "guess_encoding",
    "installed",
    "is_number",
    "limits",
    "listing",
    "printable",
    "redact",
    "replacing",
    "respelled",
    "respelling",
    "shortened",
    "showing",
    "warn",
    "write_text",
]
