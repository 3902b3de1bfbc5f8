-- name: add
INSERT INTO receipts SELECT unnest($1::uuid[]) ORDER BY 1 ON CONFLICT DO NOTHING;

-- name: known
SELECT fingerprint FROM receipts WHERE fingerprint = ANY($1);
