-- People whose name and code are kept out. Names are digests: of `author_key` for the person, and
-- of their exact spelling for other accounts that have the same key.
CREATE TABLE erasures (
    name_digest text COLLATE "C" PRIMARY KEY,
    spared text[] NOT NULL,
    pseudonym text NOT NULL,
    -- What was deleted, so that an old export does not bring it back.
    artifacts text[] COLLATE "C" NOT NULL DEFAULT '{}',
    erased_at timestamptz NOT NULL DEFAULT now()
);
