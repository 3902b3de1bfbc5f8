-- name: add
INSERT INTO event_index (tag, block, members)
SELECT tag, $1, members FROM unnest($2::bigint[], $3::varbit[]) AS batch (tag, members)
ON CONFLICT (tag, block) DO UPDATE SET members = event_index.members | excluded.members;

-- name: find
-- Any tag of a clause, and every clause. $6 is 1 for the oldest blocks first, or -1.
WITH clauses AS (
    SELECT block, bit_or(members) AS members
    FROM unnest($1::integer[], $2::bigint[]) AS asked (clause, tag)
    JOIN event_index USING (tag)
    WHERE tag = ANY($2) AND block BETWEEN $4 AND $5
    GROUP BY block, clause
)
SELECT block, bit_and(members) FROM clauses
GROUP BY block HAVING count(*) = $3 AND bit_count(bit_and(members)) > 0
ORDER BY block * $6 LIMIT $7;

-- name: drop
DELETE FROM event_index WHERE block < $1;
