"""Overrides as people type them, put into Hydra's grammar.

That grammar refuses brackets, `^` and anything but ASCII, reads `2020` as a number and `${…}` as an
interpolation, and wants `+` before a key that the YAML lacks. Names and paths have all of these.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from modelspec.core.errors import ConfigError
from modelspec.data.roles import Choices

TEXT_SETTING = re.compile(
    rf"(data\.(path|test_path|{'|'.join(Choices.model_fields)}|categories|numbers|missing_marks"
    r"|expression|separator)|basis\..*inputs|task\.(model|output|candidates|test_path)|tracking\.\w+"
    r"|evaluation\.(groups|order)|name)"
)
LIST_SETTING = re.compile(r".*\.(inputs|exclude|categories|numbers|missing_marks)")
NEVER_SWEPT = ("tracking.uri", "data.separator")  # their commas are their own
_MISSING = "???"  # OmegaConf has no escape for it
_ENCODED_KEY = re.compile(r"hex_((?:[0-9a-f]{2})*)_")
_LITERALS = ("null", "true", "false", "inf", "nan")
_ENTRY = re.compile(r"""\s*('[^']*'|"[^"]*"|[^:]+)\s*:(.*)""", re.DOTALL)
_NAMED_ENTRY = re.compile(
    r"(constraints|.*\.(?:width|degree|strength|amplitudes|range))\.(.+)", re.DOTALL
)


def for_hydra(override: str, is_group: Callable[[str], bool], sweeps: bool) -> str:
    key, equals, value = override.partition("=")
    if override.startswith("~"):
        return override
    bare = key.lstrip("+")
    if not (equals and bare):
        raise ConfigError(f'Got "{override}"; a setting is written key=value, as in loss=l1.')
    if is_group(bare.partition("@")[0]):
        if value.startswith("{"):
            raise ConfigError(f"{bare}: name an option, and give each setting as {bare}.key=value.")
        return override if bare.startswith("hydra") else f"{bare}={value}"
    if bare == "hydra.sweeper.params" and value != "null":
        raise ConfigError(f"{bare} belongs in a YAML file. Here, sweep as in -m loss=l1,l2.")
    if bare.startswith("hydra."):
        return f"{key}={value if _parses(value) else _quoted(value)}"
    entry = _NAMED_ENTRY.fullmatch(bare)
    steps = [*entry[1].split("."), entry[2]] if entry else bare.split(".")
    if "/" in bare and not entry:
        raise ConfigError(f'{bare}: no such group. A setting is written with dots: "a.b=1".')
    is_text = TEXT_SETTING.fullmatch(bare) or value.startswith("{") or not _parses(value)
    options = _split(value) if sweeps and is_text and bare not in NEVER_SWEPT else [value]
    return f"++{'.'.join(map(_key, steps))}={','.join(_value(bare, one) for one in options)}"


def restored(config: Any) -> Any:
    """A composed config, with the names that had to be encoded spelled out again."""
    if isinstance(config, dict):
        return {readable(str(key)): restored(value) for key, value in config.items()}
    if isinstance(config, list):
        return [restored(item) for item in config]
    return _MISSING if config == _encoded(_MISSING) else config


def readable(text: str) -> str:
    return _ENCODED_KEY.sub(lambda match: bytes.fromhex(match[1]).decode(errors="replace"), text)


def escaped(text: str) -> str:
    """Text that OmegaConf will not take for an interpolation, or for a missing value."""
    if text == _MISSING:
        return _encoded(text)
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True


def _encoded(text: str) -> str:
    return f"hex_{text.encode(errors='replace').hex()}_"


def _key(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier()
    return name if is_plain and name.lower() not in _LITERALS else _encoded(name)


def _value(setting: str, text: str) -> str:
    text = text.strip() or text
    if text == "null" or (setting, text.lower()) == ("evaluation.order", "true"):
        return text
    if TEXT_SETTING.fullmatch(setting):
        if not LIST_SETTING.fullmatch(setting):
            return _quoted(text)
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return f"[{','.join(_quoted(item.strip()) for item in _split(inner) if item.strip())}]"
    if text.startswith("{") and text.endswith("}"):
        entries = (_ENTRY.fullmatch(item) for item in _split(text[1:-1]) if item.strip())
        return f"{{{','.join(_entry(setting, entry) for entry in entries)}}}"
    if _parses(text):
        return text
    if text.startswith("[") and text.endswith("]"):
        return f"[{','.join(_value(setting, item) for item in _split(text[1:-1]))}]"
    return _quoted(text)


def _entry(setting: str, entry: re.Match[str] | None) -> str:
    if entry is None:
        raise ConfigError(f"{setting}: a dictionary is written {{key: value, key: value}}.")
    name = _unquoted(entry[1].strip())
    return f"{_key(name)}:{_value(f'{setting}.{name}', entry[2])}"


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace(f"\\{text[0]}", text[0]).replace(r"\${", "${")
    return text


def _quoted(text: str) -> str:
    return QuotedString(escaped(_unquoted(text)), Quote.single).with_quotes()


def _split(text: str) -> Iterator[str]:
    """At the commas that are outside brackets and quoted items."""
    depth, start = 0, 0
    for token in re.finditer(r"""(?:^|(?<=[\[{,:]))\s*('[^']*'|"[^"]*")|[][(){},]""", text):
        depth += (token[0] in "[({") - (token[0] in "])}")
        if token[0] == "," and depth <= 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]
