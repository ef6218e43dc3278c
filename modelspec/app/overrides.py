"""Overrides as people type them, put into Hydra's grammar.

That grammar refuses brackets, `^` and anything but ASCII, reads `2020` as a number and `${…}` as an
interpolation, and wants `+` before a key that the YAML lacks. Names and paths have all of these.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from modelspec.app import schema
from modelspec.app.schema import Types
from modelspec.core.errors import ConfigError

NEVER_SWEPT = ("tracking.uri", "data.separator")  # their commas are their own
_MISSING = "???"  # OmegaConf has no escape for it
_ENCODED_KEY = re.compile(r"hex_((?:[0-9a-f]{2})*)_")
_LITERALS = ("null", "true", "false", "inf", "nan")
_ENTRY = re.compile(r"""\s*('[^']*'|"[^"]*"|[^:]+)\s*:(.*)""", re.DOTALL)
_CHOICE = re.compile(r"choice\((.*)\)", re.DOTALL)
_RESOLVERS = r"hydra[:.]|now:|oc\.\w+:"  # no name or path begins a `${` with these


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
    keys, types = schema.locate(bare)
    if "/" in bare and not types:
        raise ConfigError(f'{bare}: no such group. A setting is written with dots: "a.b=1".')
    is_text = schema.is_text(types) or schema.is_text(schema.items(types))
    options: Iterable[str] = [value]
    if sweeps and bare not in NEVER_SWEPT and (is_text or value[:1] == "{" or not _parses(value)):
        options = _split(choice[1] if (choice := _CHOICE.fullmatch(value)) else value)
    return f"++{'.'.join(map(_key, keys))}={','.join(_value(bare, types, o) for o in options)}"


def settings_of(overrides: Iterable[str]) -> dict[str, str]:
    """Hydra's overrides as people read them, by their keys."""
    pairs = (readable(text).lstrip("+~").partition("=") for text in overrides)
    return {key: _shortened(value.replace("'", "")) for key, _, value in pairs}


def restored(config: Any) -> Any:
    """A composed config, with the names that had to be encoded spelled out again."""
    if isinstance(config, dict):
        return {readable(str(key)): restored(value) for key, value in config.items()}
    if isinstance(config, list):
        return [restored(item) for item in config]
    return _MISSING if config == _encoded(_MISSING) else config


def readable(text: str) -> str:
    return _ENCODED_KEY.sub(lambda match: bytes.fromhex(match[1]).decode(errors="replace"), text)


def escaped(text: str, but_for: str = "(?!)") -> str:
    """Text that OmegaConf will not take for an interpolation, or for a missing value."""
    if text == _MISSING:
        return _encoded(text)
    return re.sub(rf"(\\*)\$\{{(?!{but_for})", lambda match: match[1] * 2 + r"\${", text)


def _shortened(value: str) -> str:
    """A number that a sweeper drew has more digits than anyone reads."""
    return f"{float(value):.6g}" if re.fullmatch(r"-?\d+\.\d{10,}(e[-+]\d+)?", value) else value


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


def _value(setting: str, types: Types, text: str) -> str:
    text = text.strip() or text
    is_bracketed = text.startswith("[") and text.endswith("]")
    if text == "null" or (text.lower() == "true" and schema.takes_true(types)):
        return text
    if schema.is_text(types):
        return _quoted(text)
    if schema.is_text(schema.items(types)):
        items = _split(text[1:-1] if is_bracketed else text)
        return f"[{','.join(_quoted(item.strip()) for item in items if item.strip())}]"
    if text.startswith("{") and text.endswith("}"):
        entries = (_ENTRY.fullmatch(item) for item in _split(text[1:-1]) if item.strip())
        return f"{{{','.join(_entry(setting, types, entry) for entry in entries)}}}"
    if _parses(text):
        return text
    if is_bracketed:
        return f"[{','.join(_value(setting, types, item) for item in _split(text[1:-1]))}]"
    return _quoted(text)


def _entry(setting: str, types: Types, entry: re.Match[str] | None) -> str:
    if entry is None:
        raise ConfigError(f"{setting}: a dictionary is written {{key: value, key: value}}.")
    name = _unquoted(entry[1].strip())
    return f"{_key(name)}:{_value(f'{setting}.{name}', schema.within(types, name), entry[2])}"


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace(f"\\{text[0]}", text[0]).replace(r"\${", "${")
    return text


def _quoted(text: str) -> str:
    return QuotedString(escaped(_unquoted(text), _RESOLVERS), Quote.single).with_quotes()


def _split(text: str) -> Iterator[str]:
    """At the commas that are outside brackets and quoted items."""
    depth, start = 0, 0
    for token in re.finditer(r"""(?:^|(?<=[\[{,:]))\s*('[^']*'|"[^"]*")|[][(){},]""", text):
        depth += (token[0] in "[({") - (token[0] in "])}")
        if token[0] == "," and depth <= 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]
