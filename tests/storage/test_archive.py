import zipfile
from pathlib import Path

import pytest

from evoensemble import InputError, load


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("which", [0, -1], ids=["manifest", "array"])
def test_compression_that_cannot_be_bounded_is_refused(method, which, tmp_path):
    source, path = Path(__file__).parent / "fixtures" / "v1" / "c45.evo", tmp_path / "model.evo"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name), method if name == old.namelist()[which] else None)
    with pytest.raises(InputError, match="neither stored nor deflated"):
        load(path)
