import csv
import io

from kernelfeed.catalog.credits import add_credits, credit_of
from kernelfeed.catalog.export.spreadsheets import write_csv
from kernelfeed.models.credits import Credit
from tests.support.imports import imported
from tests.support.mirror import FLASHINFER, save
from tests.support.sites import flashinfer_files, traced_solution


async def test_the_leaderboard_is_credited_without_any_import(database):
    credit = await credit_of(database.pool, "sol-execbench")
    assert (credit.name, credit.licence) == ("NVIDIA SOL-ExecBench", None)
    assert (await credit_of(database.pool, "our-team")).name == "our-team"


async def test_a_later_file_never_removes_a_licence(database):
    await add_credits(database.pool, [Credit(source="bench", name="Bench", licence="MIT")])
    await add_credits(database.pool, [Credit(source="bench", name="bench", attribution="By us")])
    credit = await credit_of(database.pool, "bench")
    assert (credit.name, credit.licence, credit.attribution) == ("Bench", "MIT", "By us")


async def test_a_sources_licence_goes_with_its_runs_and_not_with_peoples_own(
    system, mirror, tmp_path
):
    mirror.commit(FLASHINFER, flashinfer_files([traced_solution(1, 0.01)]))
    await system.scrape(mirror, name="flashinfer")
    await imported(save(tmp_path / "ours", flashinfer_files([traced_solution(2, 0.02)])))
    runs = {run["implementation"]: run for run in await system.runs(source="flashinfer-bench")}
    for name, licence in (("solution_1", "Apache-2.0"), ("solution_2", None)):
        detail = await system.get(f"/runs/{runs[name]['id']}")
        page = await system.http.get(f"{system.url}/runs/{runs[name]['id']}")
        assert runs[name]["licence"] == detail["credit"]["licence"] == licence
        assert ("Apache-2.0" in page.text) == bool(licence)
    file = io.BytesIO()
    async with system.database.transaction() as transaction:
        await write_csv(transaction, file, None)
    rows = csv.DictReader(io.StringIO(file.getvalue().decode()))
    assert {row["implementation"]: row["licence"] for row in rows} == {
        "solution_1": "Apache-2.0",
        "solution_2": "",
    }
