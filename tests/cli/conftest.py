import pytest

from interplay.cli import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command in a scratch folder. Returns what it printed, or raises SystemExit with its error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["interplay", *map(str, arguments)])
        capsys.readouterr()
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise
        return capsys.readouterr().out

    return run
