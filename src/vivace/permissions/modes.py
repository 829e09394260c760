"""The approval modes, which say how much may happen without asking."""

from enum import StrEnum


class Mode(StrEnum):
    """An approval mode. They are listed from the strictest to the loosest."""

    PLAN = "plan"
    DEFAULT = "default"
    AUTO_EDIT = "auto-edit"
    AUTO = "auto"
    YOLO = "yolo"
