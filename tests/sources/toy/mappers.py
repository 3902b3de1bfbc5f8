from pydantic import BaseModel

from kernelfeed.manifests import BenchmarkProtocol, BenchmarkRun, ExecutionEnvironment, make
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.sources.mapped import Candidate, Extras, Mapped, Observed, StoredBundle

FORMAT = "toy/result"


class Row(BaseModel):
    id: int
    hardware: str
    nanoseconds: int
    at: str
    bundle: Bundle
    log: str


class ToyMapper:
    def __init__(self, context):
        pass

    def shared_manifests(self):
        return ()

    def map(self, text):
        row = Row.model_validate_json(text)
        definition, solution = row.bundle.definition, row.bundle.solution
        operation = mapping.operation_manifest(definition)
        method = {"timer": "harness_reported", "primaryStatistic": "mean"}
        machine = {"vendor": "other", "product": row.hardware, "architecture": "unknown"}
        named = {"name": "toy"}
        parts = {
            "implementation": implementation_manifest(definition, operation.digest, solution),
            "workload": mapping.case_manifest(
                definition, operation.digest, row.bundle.workloads[0]
            ),
            "protocol": make(BenchmarkProtocol, named, {"harness": named, "measurement": method}),
            "environment": make(ExecutionEnvironment, named, {"hardware": machine, "software": {}}),
        }
        observed = {
            "status": "passed",
            "timing": {"primaryStatistic": "mean", "latencyNs": {"mean": row.nanoseconds}},
            "observedAt": row.at,
        }
        digests = {f"{name}Digest": part.digest for name, part in parts.items()}
        run = make(BenchmarkRun, named, digests | observed)
        candidate = Candidate(
            **parts,
            run=run,
            observed=Observed.of(run),
            project=None,
            operation=operation,
            source="toy",
            external_id=str(row.id),
            author=solution.author,
            implementation_name=solution.name,
        )
        log = ("text/plain", row.log.encode())
        return Mapped(candidate, extras=Extras(bundle=StoredBundle.of(row.bundle), artifacts=[log]))
