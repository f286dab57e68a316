"""The address by which Wikimedia can reach the user. It is in their own settings, since audits are passed around."""

import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

EMAIL_OR_URL = re.compile(r"(?:[^\s@]+@|https?://)([\w-]+(?:\.[\w-]+)+)")
RESERVED = re.compile(r"(^|\.)(example(\.(com|net|org))?|invalid|localhost|test)$", re.IGNORECASE)  # by RFC 2606


def is_reachable(contact: str) -> bool:
    """Whether it has an email address or a URL, outside the domains that are only for examples."""
    return any(not RESERVED.search(domain) for domain in EMAIL_OR_URL.findall(contact))


def users_contact(given: str | None) -> str:
    """The one that is given, which is remembered if it is reachable, or else the remembered one, or nothing."""
    with suppress(OSError):  # nothing is remembered yet, or the settings are read-only
        if not given:
            return _settings_file().read_text(encoding="utf-8").strip()
        if is_reachable(given):
            _settings_file().parent.mkdir(parents=True, exist_ok=True)
            _settings_file().write_text(f"{given}\n", encoding="utf-8")
    return given or ""


def _settings_file() -> Path:
    return user_config_path("auditor") / "contact"
