-- name: settle
UPDATE signed_results SET settled = true WHERE digest = $1;
