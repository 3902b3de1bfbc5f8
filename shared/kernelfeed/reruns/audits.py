"""What a result's checks found, kept for each run that it made or judged."""

from kernelfeed.catalog.gpus import same_product
from kernelfeed.catalog.state import Finding
from kernelfeed.harness.measurement import CaseMeasurement
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.manifests.digests import digest
from kernelfeed.models.checking import worst_outcome
from kernelfeed.reruns.claims import ClaimedRun
from kernelfeed.reruns.messages import Result
from kernelfeed.reruns.publication import Publication

SQL = load_queries(__file__)


async def record_cases(
    transaction: Connection, result_digest: str, result: Result, published: Publication
) -> None:
    cases = result.measurement.cases
    others_failed = any(case.outcome == "error" for case in cases)
    rows = [
        (case.digest, result_digest, finding, _code(result, published), others_failed)
        for case in published.cases
        if (finding := _finding([case.measurement]))
    ]
    await transaction.executemany(SQL["add_audit"], rows)


async def record_claim(
    transaction: Connection,
    result_digest: str,
    result: Result,
    published: Publication,
    claim: ClaimedRun,
) -> None:
    """A counterexample to the audit holds on any hardware. The rest holds only on the claim's."""
    finding = _finding(result.measurement.cases) if result.spec.is_source else None
    if finding is None or (
        finding != "fails_audit" and not same_product(claim.gpu, published.hardware)
    ):
        return
    row = (claim.digest, result_digest, finding, _code(result, published), False)
    await transaction.execute(SQL["add_audit"], *row)


async def runs_of_the_same_code(transaction: Connection, result_digests: list[str]) -> list[str]:
    """Those whose flags these results bear on."""
    rows = await transaction.fetch(SQL["audited_alike"], result_digests)
    return [row["run_digest"] for row in rows]


def _finding(cases: list[CaseMeasurement]) -> Finding | None:
    outcome = worst_outcome(case.outcome for case in cases)
    if outcome not in ("passed", "fails_audit", "wrong"):
        return None
    shown = [case for case in cases if case.outcome == outcome]
    return outcome if all(case.audited for case in shown) else None


def _code(result: Result, published: Publication) -> str:
    """Against another reference or on other hardware, the same source is another kernel."""
    correctness = published.setting.protocol.correctness
    reference = correctness.reference if correctness else None
    return digest([result.spec.implementation, reference, published.hardware])
