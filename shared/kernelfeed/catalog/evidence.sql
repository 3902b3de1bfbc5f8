-- name: facts
-- Runs that are only reported, and have nothing that could raise them, are left out.
SELECT id, group_id, evidence, body,
    EXISTS (SELECT FROM run_bundles WHERE run_digest = digest) AS has_bundle,
    ARRAY(SELECT operator FROM vouches WHERE run_digest = digest) AS operators
FROM runs JOIN manifests USING (digest)
WHERE digest = ANY($1) AND (
    evidence <> 'reported'
    OR EXISTS (SELECT FROM run_bundles WHERE run_digest = digest)
    OR EXISTS (SELECT FROM vouches WHERE run_digest = digest)
)
ORDER BY id FOR NO KEY UPDATE OF runs;

-- name: any_artifact
SELECT EXISTS (SELECT FROM artifacts WHERE digest = ANY($1));

-- name: set_level
UPDATE runs SET evidence = $2 WHERE id = $1;
