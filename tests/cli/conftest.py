import pytest

from evoensemble.cli._main import main


@pytest.fixture
def run(folder, capsys, monkeypatch):
    """Runs a command in the module's `folder`, and gives what it printed."""
    monkeypatch.chdir(folder)
    capsys.readouterr()

    def call(*arguments, status=0):
        actual = main([str(each) for each in arguments])
        output = capsys.readouterr()
        assert actual == status, output.err
        return output

    return call
