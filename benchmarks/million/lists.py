"""Lists, searches and standings: the first page and a deep one, each checked against plain SQL."""

import time

from benchmarks.installation import percentile, without_collections
from kernelfeed.infra.cursors import DEFAULT_LIMIT, MAX_LIMIT, encode_cursor

ROUNDS = 100
_OLD = "001-attention-softmax-dropout-value-matmul-backward"
# Kernels were imported in turn, and the H100's group last, so most matches lie far from the newest.
_FILTERS = {
    "": "true",
    "source=sol-execbench": "true",
    "source=nowhere": "false",
    "gpu=b200": "gpu = 'NVIDIA B200'",
    "gpu=h100&source=sol-execbench": "gpu = 'NVIDIA H100'",
    f"operation={_OLD}": f"operation = '{_OLD}'",
    f"operation={_OLD}&author=user-7": f"operation = '{_OLD}' AND author = 'user-7'",
    "group={key}": "comparison_key = '{key}'",
    "author=user-7": "author = 'user-7'",
    "author=latecomer&gpu=b200": "author = 'latecomer'",
    "externalId=submission/77": "external_id = 'submission/77'",
    "evidence=reported": "true",
    "evidence=verified": "false",
    "since=2018-03-01&gpu=b200": "observed_at >= '2018-03-01Z' AND gpu = 'NVIDIA B200'",
    "since=2040-01-01": "false",
    "maxRank=1": "rank = 1",
    "maxRank=1000&gpu=b200": "rank <= 1000 AND gpu = 'NVIDIA B200'",
    "maxRank=3&author=user-7": "rank <= 3 AND author = 'user-7'",
    "maxRank=3&q=user-7": "rank <= 3 AND author ~ 'user-7'",
    "maxRank=30&q=user-77": "rank <= 30 AND author ~ 'user-77'",
    "maxRank=31&q=user-77": "rank <= 31 AND author ~ 'user-77'",
    "maxRank=31&q=user-7": "rank <= 31 AND author ~ 'user-7'",
    "q=rmsnorm": "operation ~ 'rms-?norm'",
    "q=gemm+b200": "operation ~ 'gemm|matmul' AND gpu = 'NVIDIA B200'",
    "q=user-49+softmax": "operation ~ 'softmax' AND author ~ 'user-49'",
    "q=user+rmsnorm": "operation ~ 'rms-?norm' AND author ~ 'user'",
    "q=770077": "external_id = 'submission/770077'",
    "q=zzzz": "false",
    f"limit={MAX_LIMIT}": "true",
    f"limit={MAX_LIMIT}&gpu=b200": "gpu = 'NVIDIA B200'",
}
_STANDINGS = {
    "": "ranked_runs WHERE comparison_key = $1",
    f"limit={MAX_LIMIT}": "ranked_runs WHERE comparison_key = $1",
    "best=author": """(
        SELECT DISTINCT ON (author) * FROM ranked_runs WHERE comparison_key = $1
        ORDER BY author, value, observed_at
    ) AS best""",
}
_OTHERS = ("/groups/{key}/history", "/operations", "/operations?q=norm", "/events?author=user-7")


async def measure(system, key):
    async with system.connection() as database:
        pages = [page async for page in _pages(database, key)]
    worst = 0
    for name, url, expected in pages:
        times = []
        with without_collections():
            for _ in range(ROUNDS):
                started = time.perf_counter()
                response = await system.http.get(url)
                times.append(1e3 * (time.perf_counter() - started))
        items = response.raise_for_status().json()["items"]
        assert items if expected is None else [item["id"] for item in items] == expected, name
        worst = max(worst, percentile(times, 99))
        print(f"  {percentile(times, 50):4.0f} ms, p99 {percentile(times, 99):4.0f} ms  {name}")
    print(f"{len(pages)} lists, {ROUNDS} times each: the worst p99 is {worst:.0f} ms")


async def _pages(database, key):
    for query, where in _FILTERS.items():
        sql = f"SELECT id::text, id AS place FROM ranked_runs WHERE {where} ORDER BY place DESC"
        for page in await _first_and_deep(database, f"/runs?{query}", key, sql.format(key=key)):
            yield page
    for query, runs in _STANDINGS.items():
        sql = (
            f"SELECT id::text, (rank, 1, observed_at, id) AS place FROM {runs}"
            " ORDER BY rank, observed_at DESC"
        )
        for page in await _first_and_deep(database, "/groups/{key}?" + query, key, sql, key):
            yield page
    for path in _OTHERS:
        yield path, path.format(key=key), None


async def _first_and_deep(database, name, key, sql, *arguments):
    rows, url = await database.fetch(sql, *arguments), name.format(key=key)
    limit, deep = MAX_LIMIT if "limit" in name else DEFAULT_LIMIT, len(rows) * 9 // 10
    pages = [(name, url, [row["id"] for row in rows[:limit]])]
    if deep > limit:
        url += f"&cursor={encode_cursor(rows[deep - 1]['place'])}"
        pages.append((f"{name}, after {deep:,}", url, [row["id"] for row in rows[deep:][:limit]]))
    return pages
