"""A model on disk: plain JSON with a format version. Reading it runs no code from it."""

import json
from pathlib import Path

from modelspec.data.schema import Schema
from modelspec.errors import DataError
from modelspec.fitting.account import Account
from modelspec.fitting.assessment import Assessment
from modelspec.fitting.predictor import Predictor
from modelspec.machine.disk import write_atomically
from modelspec.registry import Record

FORMAT = 1


class ModelFile(Record):
    format: int
    table: Schema
    predictor: Predictor
    account: Account
    assessment: Assessment

    def write(self, path: Path) -> None:
        try:
            write_atomically(path, json.dumps(self.plain(), ensure_ascii=False))
        except OSError as error:
            raise DataError(f"Cannot write the model to {path}: {error.strerror}.") from error

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise DataError(f"Cannot read the model {path}: {error.strerror}.") from error
        except (ValueError, RecursionError):
            raise DataError(f"{path} is damaged, or is not a model: it is not JSON.") from None
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise DataError(
                f"{path} has model format {version}, and this release reads up to {FORMAT}. "
                "Upgrade modelspec."
            )
        try:
            saved = cls.resolve(content)
            # Parts that do not fit together fail here, rather than at some later prediction.
            saved.predictor.scores(saved.account.low[None])
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise DataError(f"{path} is damaged, or is not a model. {cause}") from None
        return saved
