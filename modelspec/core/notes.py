"""What the product tells its user beside a result. A note is a string whose class is its kind."""

from typing import Annotated, Any

from pydantic import PlainValidator


class Note(str):
    """What was assumed or done."""

    kind = "remark"

    def as_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "text": str(self)}


class Doubt(Note):
    """A reason why the result may be wrong, which the user should check."""

    kind = "doubt"


def _as_note(value: Any) -> Note:
    if isinstance(value, str):
        return value if isinstance(value, Note) else Note(value)
    return {Note.kind: Note, Doubt.kind: Doubt}[value["kind"]](value["text"])


StoredNote = Annotated[Note, PlainValidator(_as_note)]
