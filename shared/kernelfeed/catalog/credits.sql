-- name: of_source
SELECT * FROM credits WHERE source = $1;

-- name: add
INSERT INTO credits AS known (source, name, attribution, url, licence, terms)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (source) DO UPDATE SET
    name = CASE WHEN excluded.name = excluded.source THEN known.name ELSE excluded.name END,
    attribution = coalesce(excluded.attribution, known.attribution),
    url = coalesce(excluded.url, known.url),
    licence = coalesce(excluded.licence, known.licence),
    terms = coalesce(excluded.terms, known.terms);
