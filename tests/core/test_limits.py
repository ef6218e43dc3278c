from types import SimpleNamespace

import proclimits
import pytest

from modelspec.core.errors import ConfigError
from modelspec.core.limits import require_memory


def test_the_room_in_a_cgroup_binds(monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(available=2e8))
    require_memory(1.9e8, "This", "")
    with pytest.raises(ConfigError, match=r"needs 0\.21 GB, and 0\.2 GB is free"):
        require_memory(2.1e8, "This", "")
