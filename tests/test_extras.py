import json
from importlib import metadata

import pytest

from evoensemble._extras import install_hint

IN_A_CLONE = 'run pip install ".[onnx]" in a clone of evoensemble'


@pytest.mark.parametrize(
    ("origin", "hint"),
    [
        (
            {"url": "file:///code", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            'run pip install "evoensemble[onnx] @ git+file:///code@abc"',
        ),
        (
            {"url": "file:///dist/e.whl", "archive_info": {}},
            'run pip install "evoensemble[onnx] @ file:///dist/e.whl"',
        ),
        ({"url": "file:///code", "dir_info": {"editable": True}}, IN_A_CLONE),
        (None, IN_A_CLONE),
    ],
)
def test_the_hint_names_where_the_package_came_from(origin, hint, tmp_path, monkeypatch):
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda name: metadata.Distribution.at(tmp_path))
    assert install_hint("onnx") == hint
