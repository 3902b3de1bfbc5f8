import re

from tests.support.programs import ROOT

WRITES_A_RUN = re.compile(r'(UPDATE|INSERT INTO|DELETE FROM) (runs|ranked_runs)\b|, "runs", _RUN')


def test_only_the_write_path_adds_or_changes_runs():
    files = [
        file
        for folder in ("shared", "services")
        for file in (ROOT / folder).rglob("*.*")
        if file.suffix in (".py", ".sql") and file.parent.name != "migrations"
    ]
    writers = [file.name for file in files for _ in WRITES_A_RUN.findall(file.read_text())]
    users = [file.name for file in files if 'SQL["change_run"]' in file.read_text()]
    assert (sorted(writers), users) == (["queries.sql"] * 2 + ["write.py"], ["write.py"])
