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

from modelspec.errors import ConfigError

TEXT_SETTING = re.compile(
    r"(data\.(path|test_path|target|inputs|exclude|weights|categories|missing_marks|expression"
    r"|separator)|basis\..*inputs|task\.(model|output|candidates|test_path)|tracking\.\w+"
    r"|evaluation\.groups|name)"
)
LIST_SETTING = re.compile(r".*\.(inputs|exclude|categories|missing_marks)")
_ENCODED_KEY = re.compile(r"hex_([0-9a-f]+)_")
_NAMED_ENTRY = re.compile(r"(constraints|.*\.(?:width|strength|amplitudes|range))\.(.+)", re.DOTALL)


def for_hydra(override: str, is_group: Callable[[str], bool], sweeps: bool) -> str:
    key, equals, value = override.partition("=")
    if override.startswith("~"):
        return override
    if not equals:
        raise ConfigError(f'Got "{override}"; a setting is written key=value, as in loss=l1.')
    bare = key.lstrip("+")
    if is_group(bare.partition("@")[0]):
        return override if bare.startswith("hydra") else f"{bare}={value}"
    if "/" in bare and not _NAMED_ENTRY.fullmatch(bare):
        raise ConfigError(f'{bare}: no such group. A setting is written with dots: "a.b=1".')
    if TEXT_SETTING.fullmatch(bare) or not _parses(value):
        options = _split(value) if sweeps else [value]
        value = ",".join(_quoted(option, bool(LIST_SETTING.fullmatch(bare))) for option in options)
    if entry := _NAMED_ENTRY.fullmatch(bare):
        bare = f"{entry[1]}.hex_{entry[2].encode().hex()}_"
    return f"{key}={value}" if bare.startswith("hydra.") else f"++{bare}={value}"


def restored(config: Any) -> Any:
    """A composed config, with the column names that stood in its keys spelled out again."""
    if isinstance(config, dict):
        return {readable(str(key)): restored(value) for key, value in config.items()}
    return config


def readable(text: str) -> str:
    return _ENCODED_KEY.sub(lambda match: bytes.fromhex(match[1]).decode(), text)


def escaped(text: str) -> str:
    """Text that OmegaConf will not take for an interpolation."""
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True


def _quoted(text: str, is_list: bool) -> str:
    text = text.strip() or text
    if text == "null":
        return text
    if is_list:
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return f"[{','.join(_quoted(item, False) for item in _split(inner) if item.strip())}]"
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].replace(f"\\{text[0]}", text[0]).replace(r"\${", "${")
    return QuotedString(escaped(text), Quote.single).with_quotes()


def _split(text: str) -> Iterator[str]:
    """At the commas that are outside brackets and quoted items."""
    depth, start = 0, 0
    for token in re.finditer(r"""(?:^|(?<=[\[,]))\s*('[^']*'|"[^"]*")|[][(){},]""", text):
        depth += (token[0] in "[({") - (token[0] in "])}")
        if token[0] == "," and depth <= 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]
