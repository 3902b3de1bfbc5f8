-- name: has_provisional
SELECT EXISTS (SELECT FROM raw_records WHERE source = $1 AND scope = $2 AND provisional);

-- name: keys_not_held_by
SELECT key FROM raw_records WHERE source = $1 AND scope = $2 AND holder <> ALL($3);

-- name: versions
SELECT NOT provisional, last_fetched_at, fingerprint, key, listing, run_id, skip_reason,
    skip_detail, holder, score, twin, source_rank
FROM raw_records WHERE source = $1 AND scope = $2;

-- name: lock_runs
SELECT * FROM runs WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE;

-- name: update_runs
UPDATE runs SET
    (withdrawal, supersedes, superseded_by, source_rank, author, bound_ns, implausible) = (
        new.withdrawal, new.supersedes, new.superseded_by, new.source_rank, new.author,
        new.bound_ns, new.implausible
    )
FROM unnest(
    $1::uuid[], $2::text[], $3::uuid[], $4::uuid[], $5::integer[], $6::text[], $7::bigint[],
    $8::boolean[]
) AS new (id, withdrawal, supersedes, superseded_by, source_rank, author, bound_ns, implausible)
WHERE runs.id = new.id;

-- name: update_metadata
-- Equal digests mean equal specs, so only labels can differ, as when a user is renamed.
UPDATE manifests SET body = new.body
FROM unnest($1::text[], $2::bytea[]) AS new (digest, body)
WHERE manifests.digest = new.digest AND manifests.body <> new.body;
