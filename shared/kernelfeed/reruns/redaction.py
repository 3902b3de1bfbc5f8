"""A result without what its kernel printed, raised or failed to compile, for the public."""

from kernelfeed.harness.measurement import QUOTING, CaseMeasurement
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.reruns.messages import Result

WITHHELD = "The details are private, as its code is."


def redacted(result: Result) -> Result:
    """It gives the same runs, with the same digests."""
    measured = result.measurement
    public = {"cases": list(map(redacted_case, measured.cases)), "log": ""}
    return result.model_copy(
        update={"measurement": measured.model_copy(update=public), "log_digest": log_digest(result)}
    )


def redacted_case(case: CaseMeasurement) -> CaseMeasurement:
    # Only the comparison of outputs is worded wholly outside the kernel's process.
    if case.reason is None or case.status == "passed":
        return case
    if case.status == "incorrect_numerical":
        return case.model_copy(update={"reason": case.reason.partition(QUOTING)[0]})
    return case.model_copy(update={"reason": WITHHELD})


def log_digest(result: Result) -> str | None:
    log = result.measurement.log
    return digest_bytes(log.encode()) if log else result.log_digest
