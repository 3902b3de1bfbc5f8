-- name: load
SELECT rolls.*
FROM unnest($1::text[], $2::text[]) AS wanted (source, scope) JOIN rolls USING (source, scope);

-- name: add
INSERT INTO rolls (source, scope, listing, fetched_at, seats, accept_losses)
VALUES ($1, $2, $3, $4, $5, $6);

-- name: prune
DELETE FROM rolls WHERE (source, scope, listing) = ($1, $2, $3) AND fetched_at <> ALL($4);

-- name: mark_fault
UPDATE rolls SET fault = CASE WHEN fetched_at = $4 THEN $5::text END
WHERE (source, scope, listing) = ($1, $2, $3) AND (fault IS NOT NULL OR $5::text IS NOT NULL);
