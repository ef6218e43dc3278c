"""How a column was read. A model keeps this, and reads new rows in the same way."""

from typing import Any, Literal

from modelspec.core.registry import Record

ORDER_NAME = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Reading(Record):
    """docs/model-format.md describes the fields. Format 1 recorded none: its kind is `unknown`."""

    kind: Literal["number", "boolean", "date", "hours", "text", "unknown"] = "number"
    is_category: bool = False
    missing: tuple[str, ...] = ()
    literal: tuple[str, ...] = ()
    unit: str = ""
    is_fraction: bool = False
    decimal: str | None = None
    is_grouped: bool = False
    is_firm: bool = False
    date_order: str | None = None
    zone: str | None = None
    start: str | None = None
    span: tuple[float, float] | None = None

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def notes(self, name: str) -> list[str]:
        """What a user may not expect."""
        phrases = {
            "decimal commas": self.decimal == ",",
            f'"{name}" has thousands marks': self.is_grouped,
            f'"{name}" is in {self.unit}': self.unit,
            f'"{name}" is in hours': self.kind == "hours",
            f'"{name}" has the {ORDER_NAME.get(self.date_order or "")}': self.date_order,
            f'"{name}" is converted to UTC': self.zone not in (None, "UTC"),
            f'"{name}" is in seconds since {self.start}': self.start,
        }
        return [phrase for phrase, holds in phrases.items() if holds and not self.is_category]
