-- Differs once the database has been loaded from a dump, or recovered to an earlier time.
CREATE FUNCTION event_log_home() RETURNS text LANGUAGE sql
RETURN (
    SELECT concat_ws(
        '/', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8),
        to_regclass('public.event_head')::oid
    )
    FROM pg_control_system()
);

-- `home` is where the last number was given, and `folder` the data folder of the last `up`.
ALTER TABLE event_head ADD home text, ADD folder text;
UPDATE event_head SET home = event_log_home();

-- The leader that subscribers last heard of, while an earlier run of equal value leads in its place.
ALTER TABLE groups ADD announced_id uuid;

-- The numbers that were passed over at each restore.
CREATE TABLE event_gaps (numbers int8range NOT NULL);

CREATE FUNCTION events_since(sequence bigint) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT event_head.sequence FROM event_head) - events_since.sequence - (
    SELECT coalesce(sum(upper(numbers) - greatest(lower(numbers), events_since.sequence + 1)), 0)
    FROM event_gaps WHERE upper(numbers) > events_since.sequence
);
