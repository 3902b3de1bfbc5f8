"""Storing what imported records bring besides runs and manifests."""

from collections.abc import Sequence
from typing import Any

from kernelfeed.catalog.artifacts import link_bundles, put_artifacts
from kernelfeed.catalog.credits import add_credits
from kernelfeed.catalog.ingest.annotations import add_annotations, annotation_row
from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.ingest.receipts import add_receipts
from kernelfeed.infra.database import Connection
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE
from kernelfeed.sources.mapped import Candidate


def annotated_runs(pages: Sequence[MappedPage]) -> list[str]:
    extras = (mapped.extras for page in pages for _, mapped in page.imported)
    return [each.annotation.run for each in extras if each and each.annotation]


async def store_extras(transaction: Connection, pages: Sequence[MappedPage]) -> None:
    artifacts: set[tuple[str, bytes]] = set()
    bundles, annotations, given_credits = {}, list[tuple[Any, ...]](), []
    for mapped in (mapped for page in pages for _, mapped in page.imported):
        if (extras := mapped.extras) is None:
            continue
        artifacts.update(extras.artifacts)
        bundle, run = extras.bundle, mapped.outcome
        if bundle:
            artifacts.add((BUNDLE_MEDIA_TYPE, bundle.body))
        if bundle and isinstance(run, Candidate):
            bundles[run.run.digest] = digest_bytes(bundle.body)
        if extras.annotation:
            annotations.append(annotation_row(extras.annotation, None if run else bundle))
        if extras.credit:
            given_credits.append(extras.credit)
    await put_artifacts(transaction, artifacts)
    await link_bundles(transaction, bundles)
    await add_annotations(transaction, annotations)
    await add_credits(transaction, given_credits)
    await add_receipts(transaction, [receipt for page in pages for receipt in page.receipts()])
