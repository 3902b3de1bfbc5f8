-- name: sizes
SELECT digest, length(body) AS size FROM artifacts WHERE digest = ANY($1);

-- name: tail
SELECT substring(body FROM length(body) - $2 + 1) AS tail, length(body) <= $2 AS whole
FROM artifacts WHERE digest = $1;
