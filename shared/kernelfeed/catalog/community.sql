-- name: add_attestation
INSERT INTO attestations
    (id, run_id, type, author, body, evidence_url, measured_ns, hardware, key_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
RETURNING *;

-- name: add_report
INSERT INTO reports (id, run_id, reason, body, evidence_url, contact, key_id)
VALUES ($1, $2, $3, $4, $5, $6, $7)
RETURNING *;

-- name: attestations
SELECT * FROM attestations
WHERE hidden_at IS NULL AND ($1::uuid IS NULL OR run_id = $1) AND ($2::uuid IS NULL OR id < $2)
ORDER BY id DESC LIMIT $3;

-- name: reports
SELECT * FROM reports WHERE hidden_at IS NULL AND ($1::uuid IS NULL OR id > $1)
ORDER BY id LIMIT $2;

-- name: hide
UPDATE {table} SET hidden_at = CASE WHEN $2 THEN coalesce(hidden_at, now()) END
WHERE id = $1 RETURNING true;
