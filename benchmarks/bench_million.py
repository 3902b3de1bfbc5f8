"""A million runs: importing them, being fair meanwhile, and reading among them."""

from benchmarks.importing import timed_import
from benchmarks.installation import installation
from benchmarks.million import by_id, fairness, finding, large_group, lists
from benchmarks.submissions import save_submissions
from tests.support.servers import scratch_folder
from tests.support.waiting import until

TENTH, MILLION = 100_000, 1_000_000
_LARGEST_TABLES = """
SELECT relname, pg_total_relation_size(oid) FROM pg_class
WHERE relkind = 'r' ORDER BY 2 DESC LIMIT 5
"""
_VACUUMED = """
SELECT relallvisible > 0.95 * relpages AND reltuples > 0.95 * $1::integer
    AND NOT EXISTS (SELECT FROM pg_stat_progress_vacuum)
    AND NOT EXISTS (SELECT FROM pg_stat_progress_analyze)
FROM pg_class WHERE relname = 'runs'
"""


async def main():
    with scratch_folder() as folder:
        async with installation() as system:
            tenth = await timed_import(system, save_submissions(folder / "tenth", TENTH), TENTH)
        save_submissions(folder / "million", MILLION)
        async with installation() as system:
            async with fairness.probing(system):
                whole = await timed_import(system, folder / "million", MILLION)
            ratio = whole / MILLION / (tenth / TENTH)
            print(f"{MILLION:,} new: {whole:.0f} s, {ratio:.2f} times the cost per record of")
            print(f"{TENTH:,}, which took {tenth:.1f} s")
            await report_disk(system)
            key = await large_group.measure(system, folder / "group")
            await until_vacuumed(system)
            await by_id.measure(system)
            await lists.measure(system, key)
            await finding.measure(system, key)
            print(f"peak MB: {system.peak_megabytes()}")


async def report_disk(system):
    async with system.connection() as database:
        whole = await database.fetchval("SELECT pg_database_size(current_database())")
        tables = {name: size // MILLION for name, size in await database.fetch(_LARGEST_TABLES)}
    print(f"bytes on disk for each run: {whole // MILLION:,}, of which {tables}")


async def until_vacuumed(system):
    """Autovacuum is left to come by itself, as it does within a minute or so of an import."""
    async with system.connection() as database:
        runs = (await system.status())["counts"]["runs"]
        await until(lambda: database.fetchval(_VACUUMED, runs), patience=600)
