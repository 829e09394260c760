"""How much may happen without asking."""

from enum import StrEnum


class Mode(StrEnum):
    """From the strictest to the loosest."""

    PLAN = "plan"
    DEFAULT = "default"
    AUTO_EDIT = "auto-edit"
    AUTO = "auto"
    YOLO = "yolo"
