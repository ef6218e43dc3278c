"""Finding the password in an address, and keeping it out of text."""

import json
import re
from urllib.parse import quote, unquote

# Not urlsplit, which misreads a password with an unescaped "/", "#" or "?" and then quotes it.
_LOGIN = re.compile(
    r"(?P<scheme>[\w+.-]+://)(?P<user>[^:/\[]*):(?P<password>.*)@(?P<rest>.*)", re.S
)
_IN_QUERY = re.compile(r"[?&](?:password|passwd|pwd)=([^&]+)", re.I)
_ANY = re.compile(r"(://[^:/\s]*:)\S+@")


def split_login(uri: str) -> tuple[str, str, str]:
    """The address without its login, the user, and the password."""
    if login := _LOGIN.fullmatch(uri):
        return login["scheme"] + login["rest"], unquote(login["user"]), unquote(login["password"])
    return uri, "", ""


def without_password(uri: str) -> str:
    """An address that can be saved and used, with the password coming from the environment."""
    if login := _LOGIN.fullmatch(uri):
        user = "" if login["scheme"].startswith("http") else f"{login['user']}@"
        uri = login["scheme"] + user + login["rest"]
    return _IN_QUERY.sub(lambda found: found[0][0], uri)


def redact_all(text: str) -> str:
    """Mask what looks like a password in any address, though it never became a setting."""
    return _IN_QUERY.sub(lambda found: found[0].replace(found[1], "***"), _ANY.sub(r"\1***@", text))


def redact(text: str, uri: str) -> str:
    """Mask the password of `uri` wherever `text` holds it as part of an address.

    The same letters elsewhere stay: masking "mlflow" or "1234" in paths and numbers would spoil
    them, and give the password away too.
    """
    places = [("=", password, "") for password in _IN_QUERY.findall(uri)]
    if (login := _LOGIN.fullmatch(uri)) and login["password"]:
        places.append((":", login["password"], "@"))
    for before, password, after in places:
        in_json = [json.dumps(password, ensure_ascii=escape)[1:-1] for escape in (True, False)]
        for spelling in (password, unquote(password), quote(unquote(password), safe=""), *in_json):
            text = text.replace(f"{before}{spelling}{after}", f"{before}***{after}")
    return text
