from kernelfeed.catalog.credits import add_credits, credit_of
from kernelfeed.models.credits import Credit


async def test_the_leaderboard_is_credited_without_any_import(database):
    credit = await credit_of(database.pool, "sol-execbench")
    assert (credit.name, credit.licence) == ("NVIDIA SOL-ExecBench", None)
    assert (await credit_of(database.pool, "our-team")).name == "our-team"


async def test_a_later_file_never_removes_a_licence(database):
    await add_credits(database.pool, [Credit(source="bench", name="Bench", licence="MIT")])
    await add_credits(database.pool, [Credit(source="bench", name="bench", attribution="By us")])
    credit = await credit_of(database.pool, "bench")
    assert (credit.name, credit.licence, credit.attribution) == ("Bench", "MIT", "By us")
